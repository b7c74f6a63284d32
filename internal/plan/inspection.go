package plan

import "fmt"

// An Inspection is what an app has said and done when it was asked for its plan.
type Inspection struct {
	*Order
	// Problems would fail the start, and Remarks would not.
	Problems []Problem
	Remarks  []string
	// Unread are the keys of secrets whose files are not here.
	Unread []string
	// Unasked names the server that the start would take further settings from, or is "".
	Unasked string
	// Places are those of the steps in the app's own code, by name, from its home.
	Places   map[string]string
	Attempts []Attempt
	// FromShell says that the app gave no plan without the variables of the reviewer's shell.
	FromShell bool
}

// A Problem is something that would fail the start.
type Problem struct {
	Step, Text string
	NotSet     bool // a further value would mend it
}

// An Attempt is an app's use of the network before its start.
type Attempt struct {
	Serves          bool // or else it connects
	InConstructor   bool
	Addr            string
	Function, Place string // "" if no code of the app's own was seen
}

// String tells the attempt, as in "main.newDB connects to 127.0.0.1:5432".
func (a Attempt) String() string {
	who := "something"
	if a.Function != "" {
		who = a.Function
	}
	if a.Serves {
		return fmt.Sprintf("%s serves at %s", who, a.Addr)
	}
	return fmt.Sprintf("%s connects to %s", who, a.Addr)
}
