package check

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/plan"
)

// A Refusal is why an app gave no plan as a target runs it.
type Refusal struct {
	Cause string
	// InSettings says that the target's settings are at fault, and not the lack of something that only it has.
	InSettings bool
}

// deployments is a review of the service as each target runs it.
type deployments struct {
	Service
	remarks
	subject Subject
	base    remarks // of the plan from the files
}

func (d *deployments) judge() {
	d.base = d.reviewPlan(d.Inspection)
	deployed := false
	for _, t := range d.Deployment.Targets {
		found := d.target(t)
		for _, remark := range found {
			if t.Unsure && !remark.Note && !slices.Contains(d.base, remark) {
				remark.Note, remark.Text = true, "If this runs the service in production: "+remark.Text
			}
			d.add(remark)
		}
		deployed = deployed || t.Platform != deploy.Docker && !t.Unsure
	}
	if !deployed { // then nothing shows what the deployment adds to the files
		for _, remark := range slices.Concat(d.base, d.problems(d.Inspection, deploy.Target{Opaque: true})) {
			d.add(remark)
		}
	}
	for _, n := range d.Deployment.Notes {
		d.note(n.Place, n.Fix, "%s", n.Text)
	}
}

func (d *deployments) target(t deploy.Target) (found remarks) {
	signal(&found, t)
	if t.Platform == deploy.Docker {
		return found
	}
	in := d.planUnder(&found, t)
	for _, remark := range d.reviewPlan(in) {
		if !slices.Contains(d.base, remark) {
			remark.Place, remark.Text = cmp.Or(variableIn(t, remark.Text+remark.Fix), t.Place), "As "+describe(t)+" runs it: "+remark.Text
		}
		found.add(remark)
	}
	found = append(found, d.problems(in, t)...)
	if t.GracePlace != "" {
		d.fits(&found, t, in.Order)
	}
	return found
}

// describe names a target, as in "orders in prod/kustomization.yaml".
func describe(t deploy.Target) string {
	file, _, _ := strings.Cut(t.Place, ":")
	return t.Name + " in " + cmp.Or(t.Overlay, file)
}

// planUnder falls back on the plan from the files.
func (d *deployments) planUnder(found *remarks, t deploy.Target) plan.Inspection {
	timeout := t.Env[config.Variable("shutdown.timeout")]
	if timeout.Unknown {
		found.note(timeout.Place, "Give it a value that the manifests show.", "The deadline of %s cannot be seen, so that of the files was checked.", describe(t))
	}
	in := d.Inspection
	if d.Replan != nil {
		replanned, refusal := d.Replan(t)
		switch {
		case refusal == nil:
			if changes := Diff(d.Order, replanned.Order); len(changes) > 0 && !t.Unsure {
				d.subject.Variants = append(d.subject.Variants, fmt.Sprintf("As %s runs it, %s.", describe(t), changes[0].Text))
			}
			return replanned
		case refusal.InSettings:
			found.find(cmp.Or(variableIn(t, refusal.Cause), t.Place), "Correct that setting.", "As %s runs it, the start would fail: %s.", describe(t), strings.TrimSuffix(refusal.Cause, "."))
		default:
			found.note(t.Place, "Give what it lacks with --env.", "The app gave no plan as %s runs it, so that of the files was checked: %s", describe(t), refusal.Cause)
		}
		in.Problems = nil
	}
	if limit, err := time.ParseDuration(timeout.Value); err == nil {
		order := *in.Order
		order.Timeout, in.Order = limit, &order
	}
	return in
}

var settingKey = regexp.MustCompile(`^settings ([\w.-]+): (\w+)|\b([a-z]+(?:\.[\w-]+)+)`)

// problems leaves out one that a value which cannot be seen from here may mend.
func (d *deployments) problems(in plan.Inspection, t deploy.Target) (found remarks) {
	for _, p := range in.Problems {
		hidden := slices.ContainsFunc(in.Unread, func(key string) bool { return mentions(p.Text, config.Variable(key)) })
		for name, v := range t.Env {
			hidden = hidden || v.Unknown && mentions(p.Text, name)
		}
		if hidden {
			continue
		}
		place := cmp.Or(in.Places[p.Step], settingPlace(d.Settings, p.Step))
		if m := settingKey.FindStringSubmatch(p.Text); m != nil {
			place = settingPlace(d.Settings, cmp.Or(m[3], m[1]+"."+m[2]))
		}
		text := strings.Join(strings.Fields(p.Text), " ")
		switch {
		case in.Unasked != "":
			found.note(place, "Make sure that "+in.Unasked+" mends it.", "The start would fail without the settings in %s: %s.", in.Unasked, text)
		case p.NotSet && t.Opaque:
			found.note(place, "Make sure that the deployment gives it.", "The start would fail on the files alone: %s.", text)
		case slices.Contains(d.Problems, p) && !p.NotSet:
			found.find(place, "Correct that setting.", "The start would fail: %s.", text)
		default:
			found.find(cmp.Or(variableIn(t, text), t.Place), "Correct that setting.", "As %s runs it, the start would fail: %s.", describe(t), text)
		}
	}
	return found
}

// mentions reports whether text has the first and the last word of one of our variables, such as sql and dsn.
func mentions(text, variable string) bool {
	key, ours := strings.CutPrefix(variable, config.Variable(""))
	words, text := strings.Split(strings.ToLower(strings.TrimSuffix(key, "_FILE")), "_"), strings.ToLower(text)
	return ours && strings.Contains(text, words[0]) && strings.Contains(text, words[len(words)-1])
}

// variableIn returns the place of the target's variable that text is about, or "".
func variableIn(t deploy.Target, text string) string {
	names := slices.Sorted(maps.Keys(t.Env))
	for _, about := range []func(string) bool{
		func(name string) bool {
			return strings.HasPrefix(name, config.Variable("")) && strings.Contains(text, name+" ")
		},
		func(name string) bool { return mentions(text, name) },
	} {
		if i := slices.IndexFunc(names, about); i >= 0 {
			return t.Env[names[i]].Place
		}
	}
	return ""
}

func (d *deployments) fits(found *remarks, t deploy.Target, o *plan.Order) {
	if s := &d.subject; !t.Unsure && o.Timeout == s.Timeout && (s.Grace == 0 || t.Grace-t.PreStop < s.Grace-s.PreStop) {
		s.Grace, s.PreStop = t.Grace, t.PreStop
	}
	need, where := t.PreStop+o.Timeout, ""
	if t.Overlay != "" {
		where = " in " + t.Overlay
	}
	switch {
	case need <= t.Grace || len(o.Steps) == 0:
	case t.Overlay != "" && slices.ContainsFunc(d.remarks, func(r Remark) bool { return r.Place == t.GracePlace && strings.HasSuffix(r.Text, need.String()+".") }):
		// Another overlay has it from the same line.
	case t.Platform == deploy.Compose:
		found.find(t.GracePlace, fmt.Sprintf("Set stop_grace_period to %.0fs, or lower %s.", need.Seconds()+5, limitOf(o)),
			"The process is killed after %s by compose, but the deadline is %s.", t.Grace, o.Timeout)
	default:
		found.find(t.GracePlace, fmt.Sprintf("Set terminationGracePeriodSeconds to %.0f, or lower %s.", need.Seconds()+5, limitOf(o)),
			"The process is killed after %s%s, but preStop (%s) and the deadline (%s) take %s.", t.Grace, where, t.PreStop, o.Timeout, need)
	}
}

func signal(found *remarks, t deploy.Target) {
	const fix = `Use the exec form, as in ENTRYPOINT ["/service"], or begin the service's command with exec.`
	if t.Entry.Lost != "" {
		found.find(t.EntryPlace, fix, "%s", t.Entry.Lost)
	} else if t.Entry.Unclear != "" {
		found.note(t.EntryPlace, "Make sure that SIGTERM reaches the service, and that the container lasts until it has stopped.", "%s", t.Entry.Unclear)
	}
	switch strings.TrimPrefix(strings.ToUpper(t.Signal), "SIG") {
	case "", "TERM", "15", "INT", "2":
	case "HUP", "1":
		found.note(t.SignalPlace, "Set shutdown.on_hangup, or use SIGTERM.", "The stop signal is %s, which ends the process at once unless shutdown.on_hangup is set.", t.Signal)
	default:
		found.find(t.SignalPlace, "Use SIGTERM.", "The stop signal is %s, which begins no graceful stop.", t.Signal)
	}
}
