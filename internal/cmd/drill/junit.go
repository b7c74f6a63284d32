package drill

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
)

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

const (
	noFailure = "no request fails"
	noLoss    = "no work is lost"
	noRepeat  = "no work is repeated"
	inOrder   = "each key keeps its order"
)

// checks group the findings, so that a CI system sees the same cases in every run.
var checks = []struct {
	name  string
	kinds []string
}{
	{noFailure, []string{"short_wait", "cut_off", "hard_stop", "unrelated_failure"}},
	{noLoss, []string{"early_acknowledgement", "accepted_and_lost", "nothing_handled", "uncommitted", "stuck_partition"}},
	{noRepeat, []string{"duplicates"}},
	{inOrder, []string{"out_of_order"}},
	{"every stop is clean", []string{"unclean_stop", "overdue_stop", "still_listed", "false_report"}},
	{"the service stays well", nil}, // takes the rest
}

// writeJUnit takes the error of a drill that could not be carried out.
func writeJUnit(w io.Writer, r Result, failure error) error {
	suite := struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Errors   int         `xml:"errors,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Time     string      `xml:"time,attr"`
		Cases    []junitCase `xml:"testcase"`
	}{Name: "drill", Skipped: len(r.Untried), Time: fmt.Sprintf("%.3f", r.Duration.Seconds())}
	requests, messages := r.work()
	noWork := requests.Checked+messages.Checked == 0
	unchecked := map[string]bool{noFailure: r.Requests == nil, noLoss: noWork, noRepeat: noWork, inOrder: r.Messages == nil || r.Messages.Ordered == 0}
	left := slices.Clone(r.Findings)
	for _, check := range checks {
		c := junitCase{Name: check.name, Class: "drill"}
		var text strings.Builder
		left = slices.DeleteFunc(left, func(f Finding) bool {
			belongs := check.kinds == nil || slices.Contains(check.kinds, f.Kind)
			if belongs {
				fmt.Fprintln(&text, f)
				c.Failure = &junitDetail{f.What, text.String()}
			}
			return belongs
		})
		if c.Failure != nil {
			suite.Failures++
		} else if unchecked[check.name] {
			suite.Skipped++
			c.Skipped = &junitDetail{Message: "not tried"}
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, what := range r.Untried {
		suite.Cases = append(suite.Cases, junitCase{Name: what, Class: "drill", Skipped: &junitDetail{Message: "not tried"}})
	}
	if failure != nil {
		suite.Errors, suite.Skipped, suite.Cases = 1, 0, []junitCase{{Name: "the drill is carried out", Class: "drill", Error: &junitDetail{Message: failure.Error()}}}
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
