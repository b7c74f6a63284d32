// Package usage tells a mistake on the command line, which exits with 2, from a
// failure of the job, and holds what the commands' flags have in common.
package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// An Error says that an argument is wrong, whatever is on the disk.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf returns an [Error].
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// OneOf returns an [Error] unless a flag's value is among the known ones.
func OneOf(flag, value string, known []string) error {
	if slices.Contains(known, value) {
		return nil
	}
	return Errorf("%s: unknown value %q; choose from %s", flag, value, strings.Join(known, ", "))
}

// A failure is an error from a command's work. Any other is one that cobra found in the arguments.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Job adapts a command's work to cobra's RunE.
func Job(do func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// IsWrong reports whether a command ended with err because of its arguments.
func IsWrong(err error) bool { return !errors.As(err, new(failure)) || errors.As(err, new(Error)) }

// Choices describes values of which the first is the default.
func Choices(values []string) string {
	return values[0] + " (the default), " + strings.Join(values[1:], ", ")
}

// Complete has the shell offer the values for a flag.
func Complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// CompleteDir offers directories for a command's only argument.
func CompleteDir(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// Dir returns a command's only argument, or the current directory without one.
func Dir(args []string) string {
	if len(args) == 0 || args[0] == "" {
		return "."
	}
	return args[0]
}
