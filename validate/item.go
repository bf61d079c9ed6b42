package validate

import (
	"slices"
	"time"

	"accelproxy/internal/report"
)

// Grade is the verdict on an item.
type Grade string

// The grades.
const (
	OK             Grade = "ok"
	ProbablyOK     Grade = "probably ok"
	ProbablyNotOK  Grade = "probably not ok"
	NotAccelerated Grade = "not accelerated"
	// unfinished is only a run's.
	unfinished Grade = "did not finish"
)

// The kinds of item, and of run.
const (
	tableItem = "table"
	queryItem = "query"

	manualRun  = "manual"
	nightlyRun = "nightly"
	shadowRun  = "shadow"
)

// formatVersion is that of a Run as JSON: on disk, in a report, and on its way to the proxy.
const formatVersion = 1

// Run is one validation, or one day of shadow mode.
type Run struct {
	Version int       `json:"version"`
	Kind    string    `json:"kind"`
	At      time.Time `json:"at"`
	Items   []Item    `json:"items"`
	// Problem says why the run ended early.
	Problem string `json:"problem,omitempty"`
}

// Unfinished says why the run did not check all that it should have, or is "".
func (r Run) Unfinished() string {
	// Shadow mode takes only samples, and can miss one.
	missed := func(i Item) bool { return i.Interrupted && (r.Kind != shadowRun || i.Shape == "") }
	if at := slices.IndexFunc(r.Items, missed); at >= 0 && r.Problem == "" {
		return r.Items[at].Title() + " could not be compared"
	}
	return r.Problem
}

// Nightly reports whether the run was a scheduled one.
func (r Run) Nightly() bool { return r.Kind == nightlyRun }

func newRun(kind string) Run {
	return Run{Version: formatVersion, Kind: kind, At: time.Now(), Items: []Item{}}
}

// Item is one table or query.
type Item struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Grade Grade  `json:"grade"`
	// Reason explains the grade. Like Differences and the sides' hashes and summaries, it may tell of row data.
	Reason      string `json:"reason,omitempty"`
	Source      *Side  `json:"source,omitempty"`
	Accelerator *Side  `json:"accelerator,omitempty"`
	// Interrupted is set if it was not compared because of a failure, such as a cancel or an accelerator that was down.
	Interrupted bool `json:"interrupted,omitempty"`
	// Differences name a table's first differing rows by their keys.
	Differences []string `json:"differences,omitempty"`
	// Action is what the proxy did about a difference.
	Action string `json:"action,omitempty"`
	// Role is the one as which both sides were read, and Node the accelerator that was asked for.
	Role string `json:"role,omitempty"`
	Node string `json:"node,omitempty"`
	// Shape is a query's, as accel.queries spells it. Pattern names a table as the procedures take it.
	Shape   string `json:"shape,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// Tables are the OIDs of those that were read.
	Tables []uint32 `json:"tables,omitempty"`
}

// Title is its name, with its node.
func (i Item) Title() string {
	if i.Node != "" {
		return i.Name + " on " + i.Node
	}
	return i.Name
}

// Side is what one engine answered.
type Side struct {
	Time report.Millis `json:"ms"`
	Rows int64         `json:"rows"`
	// Hash covers every byte of every row, and their order if the query has an ORDER BY.
	Hash string `json:"hash"`
	// Summary adds up the numbers in the result, and the bytes of all else.
	Summary float64 `json:"summary"`
}

// Tally counts items by grade.
type Tally struct {
	OK             int `json:"ok"`
	ProbablyOK     int `json:"probably_ok"`
	Differing      int `json:"probably_not_ok"`
	NotAccelerated int `json:"not_accelerated"`
}

func (t *Tally) add(grade Grade, n int) {
	switch grade {
	case OK:
		t.OK += n
	case ProbablyOK:
		t.ProbablyOK += n
	case ProbablyNotOK:
		t.Differing += n
	default:
		t.NotAccelerated += n
	}
}

// Tally counts the run's items.
func (r Run) Tally() (t Tally) {
	for _, item := range r.Items {
		t.add(item.Grade, 1)
	}
	return t
}
