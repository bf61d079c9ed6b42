package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"accelproxy/control/monitor"
	"accelproxy/validate"
)

// The tones, as the style sheet names them.
const (
	good = "good"
	warn = "warn"
	bad  = "bad"
	idle = "idle"
)

// alertFor is how long the failure of a manual or shadow run stays at the top. A nightly's stays until the next.
const alertFor = 24 * time.Hour

// alert is a banner at the top of every page: what is wrong, and the next step.
type alert struct{ Tone, Title, Text, Next, Href, Link string }

// Alerts lists what needs a DBA's attention.
func (f frame) Alerts() (alerts []alert) {
	c := f.Condition
	if c.Problem != "" {
		a := alert{Tone: warn, Title: "The accelerator is " + string(c.State), Text: c.Problem, Next: c.Next}
		if c.State == monitor.Down || c.State == monitor.Failing {
			a.Tone = bad
		}
		alerts = append(alerts, a)
	}
	for _, node := range c.Nodes {
		if node.Problem != "" && c.Status.Problem == "" {
			alerts = append(alerts, alert{warn, "Node " + node.Name + " is not serving", cause(node),
				"The other nodes answer meanwhile. " + monitor.NodeAdvice, f.To("cluster"), "See the nodes"})
		}
	}
	var kinds []string
	for _, run := range f.DB.Validations() {
		if !slices.Contains(kinds, run.Kind) && (run.Nightly() || f.Now.Sub(run.At) < alertFor) {
			alerts = append(alerts, f.validationAlerts(run)...)
		}
		kinds = append(kinds, run.Kind)
	}
	for _, db := range f.Databases {
		if other := db.Monitor.Latest(); db.Name != f.DB.Name && (other.State == monitor.Down || other.State == monitor.Failing) {
			alerts = append(alerts, alert{Tone: bad, Title: "Database " + db.Name + " is " + string(other.State), Href: f.To("", "db", db.Name), Link: "Open it"})
		}
	}
	if err := f.DB.Monitor.Unsaved(); err != nil {
		alerts = append(alerts, alert{Tone: warn, Title: "The console's history is not whole", Text: err.Error(),
			Next: "Check the space and the rights in the data folder. Queries are not affected."})
	}
	return alerts
}

func (f frame) validationAlerts(run validate.Run) []alert {
	a := alert{Tone: bad, Href: f.runLink(run), Link: "Open the run"}
	which := fmt.Sprintf("The %s validation of %s", run.Kind, moment(run.At))
	switch at := slices.IndexFunc(run.Items, func(i validate.Item) bool { return i.Grade == validate.ProbablyNotOK }); {
	case at >= 0:
		item := run.Items[at]
		a.Title = which + " found " + plural(run.Tally().Differing, "difference")
		a.Text, a.Next = shorten(item.Title())+": "+item.Reason, sentence(cmp.Or(item.Action, "see the run"))+" Then run accelproxy validate again."
	case run.Unfinished() != "":
		a.Title, a.Text = which+" did not finish", run.Unfinished()
		a.Next = "Run accelproxy validate to check what was left out."
	default:
		return nil
	}
	return []alert{a}
}
