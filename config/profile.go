package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var validProfile = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,62}$`)

// ParseProfiles reads a value of LASTCALL_PROFILE, such as "prod,eu".
func ParseProfiles(list string) (profiles []string, _ error) {
	for _, item := range commaList(list) {
		if !validProfile.MatchString(item.Value) {
			return nil, fmt.Errorf("settings %s: %q cannot name a profile; use letters, digits, '_' and '-'", profileVariable, item.Value)
		}
		if !slices.Contains(profiles, item.Value) {
			profiles = append(profiles, item.Value)
		}
	}
	return profiles, nil
}

// ProfileFile returns the file of a profile: for lastcall.yaml and prod, lastcall.prod.yaml.
func ProfileFile(base, profile string) string {
	extension := filepath.Ext(base)
	return strings.TrimSuffix(base, extension) + "." + profile + extension
}

// Profiles returns those that LASTCALL_PROFILE names, the weakest first.
func (s *Source) Profiles() []string { return slices.Clone(s.profiles) }

// readFiles reads the base file, which need exist only if it was named, and then the profiles' files.
func (s *Source) readFiles(dir string) (err error) {
	if s.profiles, err = ParseProfiles(os.Getenv(profileVariable)); err != nil {
		return err
	}
	named := os.Getenv(fileVariable)
	if s.base = cmp.Or(named, defaultFile); !filepath.IsAbs(s.base) {
		s.base = filepath.Join(dir, s.base)
	}
	base, err := readFile(s.base)
	if err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	s.files = []layer{base}
	for _, profile := range s.profiles {
		switch l, err := readFile(ProfileFile(s.base, profile)); {
		case errors.Is(err, fs.ErrNotExist): // a remote source may have it
			s.unfound = append(s.unfound, profile)
		case err != nil:
			return err
		default:
			s.files = append(s.files, l)
		}
	}
	return nil
}

// checkProfiles reports a profile that neither a file nor one of the documents is for.
func (s *Source) checkProfiles(documents []Document) error {
	for _, profile := range s.unfound {
		if !slices.ContainsFunc(documents, func(d Document) bool { return d.Profile == profile }) {
			return fmt.Errorf("settings %s: the profile %s has no file %s", profileVariable, profile, ProfileFile(s.base, profile))
		}
	}
	return nil
}
