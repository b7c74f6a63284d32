package kafka

import (
	"strings"
	"testing"
)

func TestOnlyAMessageThatFailsAmongSuccessesGetsAStrike(t *testing.T) {
	// A letter is a failure of that message, and a dot a new message's success. Each story ends with a failure of a.
	for name, c := range map[string]struct {
		story  string
		struck bool
	}{
		"alone":                                  {"aaaa", false},
		"after all the others":                   {"....aaa", false},
		"among successes":                        {"..a..a..a", true},
		"the successes have ended":               {"a.aaa", true},
		"one bad message in five":                {"a....b....c....d....e....abcdea", true},
		"an outage":                              {"...abcdefabcdefa", false},
		"a lucky call in an outage":              {"abcdef.abcdefa", false},
		"a lucky call, and few messages":         {"a.abcabca", false},
		"an outage begins after a passing error": {"a" + strings.Repeat(".", 100) + "bcdea", false},
		"most calls fail":                        {"ab.cd.ef.gh.a", false},
	} {
		var e evidence
		messages := map[rune]*failures{}
		for _, event := range c.story {
			if event == '.' {
				e.succeeded(&failures{}, e.now())
				continue
			}
			if messages[event] == nil {
				messages[event] = &failures{}
			}
			e.failed(messages[event])
		}
		if got := messages['a'].struck; got != c.struck {
			t.Errorf("%s: a strike is %v, want %v", name, got, c.struck)
		}
	}
}
