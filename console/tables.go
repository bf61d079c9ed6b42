package console

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/validate"
)

const shownTableQueries = 10

// states are in the order in which they need attention.
var states = []replica.State{replica.Loading, replica.Unsupported, replica.Disabled, replica.Ready}

type tableRow struct {
	replica.TableStatus
	Title, Href string
}

func (t tableRow) urgency() int { return slices.Index(states, t.State) }

// Counted reports whether there is a copy whose rows and lag are known.
func (t tableRow) Counted() bool {
	return t.State == replica.Ready || t.State == replica.Disabled && t.Progress == 1
}

func (f frame) tableLink(oid uint32) string {
	return f.To("table", "oid", strconv.FormatUint(uint64(oid), 10))
}

// tableRows has the largest first.
func tableRows(f frame) []tableRow {
	rows := make([]tableRow, len(f.Condition.Tables))
	for i, t := range f.Condition.Tables {
		rows[i] = tableRow{t, t.Schema + "." + t.Name, f.tableLink(t.OID)}
	}
	slices.SortStableFunc(rows, func(a, b tableRow) int { return cmp.Compare(b.Rows, a.Rows) })
	return rows
}

func tablesOf(_ context.Context, f frame) (list[tableRow], bool) {
	l := listing[tableRow]{
		columns: []column[tableRow]{
			textColumn("Name", "grow", func(t tableRow) string { return t.Title }),
			{title: "State", compare: func(a, b tableRow) int { return a.urgency() - b.urgency() }},
			numberColumn("Rows", "wide", func(t tableRow) int64 { return t.Rows }),
			numberColumn("Size", "wide", func(t tableRow) int64 { return t.Bytes }),
			numberColumn("Lag", "wide", func(t tableRow) time.Duration { return t.Lag }),
		},
		sort: "state",
		text: func(t tableRow) string { return t.Title + " " + t.Reason },
	}
	for _, state := range states {
		l.filters = append(l.filters, filter[tableRow]{value: string(state), keeps: func(t tableRow) bool { return t.State == state }})
	}
	return l.of(f, tableRows(f)), true
}

type tablePage struct {
	tableRow
	Columns []replica.ColumnStatus
	// Unasked says why there are no columns.
	Unasked string
	Key     []string
	Reloads []replica.Reload
	Queries []queryRow
	// Checked is its latest validation.
	Checked     *validate.Item
	CheckedLink choice
}

func tableOf(ctx context.Context, f frame) (p tablePage, found bool) {
	rows := tableRows(f)
	at := slices.IndexFunc(rows, func(t tableRow) bool { return strconv.FormatUint(uint64(t.OID), 10) == f.query.Get("oid") })
	if at < 0 {
		return p, false
	}
	p.tableRow, p.Unasked = rows[at], "They are listed once the table has been copied."
	if f.Condition.State != monitor.Down {
		var err error
		if p.Columns, err = f.DB.Monitor.Columns(ctx, p.OID); err != nil {
			p.Unasked = "The accelerator did not answer in time."
		}
	}
	for _, c := range p.Columns {
		if c.Key {
			p.Key = append(p.Key, c.Name)
		}
	}
	p.Reloads = slices.Clone(f.DB.Monitor.Reloads(p.OID))
	slices.Reverse(p.Reloads)
	p.Queries = top(shownTableQueries, queryRows(f), func(q queryRow) bool { return slices.Contains(q.Tables, p.OID) }, queryRow.Time)
	for _, run := range f.DB.Validations() {
		if items := top(1, run.Items, func(i validate.Item) bool { return i.Name == p.Title }, severity); len(items) > 0 {
			p.Checked, p.CheckedLink = &items[0], choice{Label: moment(run.At), Href: f.runLink(run, "q", p.Title)}
			break
		}
	}
	return p, true
}
