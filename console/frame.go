package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
)

// frame is what every page shows around its body, and the address from which it builds its links. All of a page's state is
// in that address, and links are relative, so a page can be shared and can stand behind a reverse proxy.
type frame struct {
	Version   string
	Now       time.Time
	DB        Database
	Databases []Database
	Condition monitor.Condition
	Range     history.Range
	Section   section

	page  string
	query url.Values
}

// section is an entry of the menu.
type section struct{ Page, Title string }

var (
	overviewSection    = section{"", "Overview"}
	queriesSection     = section{"queries", "Queries"}
	runningSection     = section{"running", "Running"}
	tablesSection      = section{"tables", "Tables"}
	summariesSection   = section{"summaries", "Summaries"}
	validationsSection = section{"validations", "Validation"}
	clusterSection     = section{"cluster", "Cluster"}
)

// choice is one of a row of links.
type choice struct {
	Label, Href string
	Current     bool
}

func (cfg Config) frame(r *http.Request, in section) (f frame, found bool) {
	f = frame{Version: cfg.Version, Now: time.Now(), Databases: cfg.Databases(), Section: in, page: r.URL.Path[1:], query: r.URL.Query()}
	at := slices.IndexFunc(f.Databases, func(db Database) bool { return !f.query.Has("db") || db.Name == f.query.Get("db") })
	if at < 0 {
		return f, false
	}
	f.DB = f.Databases[at]
	f.Condition, f.Range = f.DB.Monitor.Latest(), f.chooseRange()
	return f, true
}

// chooseRange takes the one that was asked for, or else the shortest that holds all that is known, up to a day.
func (f frame) chooseRange() history.Range {
	for _, r := range history.Ranges {
		if r.String() == f.query.Get("range") {
			return r
		}
	}
	week := f.DB.Monitor.Over(history.Week)
	for _, r := range []history.Range{history.Minutes, history.Hour} {
		if watched(f.DB.Monitor.Over(r)) >= watched(week) {
			return r
		}
	}
	return history.Day
}

func watched(slots []history.Slot[monitor.Samples]) (total time.Duration) {
	for _, s := range slots {
		total += s.Value.Time
	}
	return total
}

// To links to a page of the same database and range. The pairs are names and values; an empty value is left out.
func (f frame) To(page string, pairs ...string) string {
	kept := url.Values{"range": f.query["range"]}
	if len(f.Databases) > 1 {
		kept.Set("db", f.DB.Name)
	}
	return link(page, kept, pairs)
}

// With links to this page with some parameters changed, from its first rows unless they say otherwise.
func (f frame) With(pairs ...string) string {
	kept := maps.Clone(f.query)
	kept.Del("page")
	return link(f.page, kept, pairs)
}

func link(page string, query url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return (&url.URL{Path: "./" + page, RawQuery: query.Encode()}).String()
}

// Menu links to the sections.
func (f frame) Menu() (menu []choice) {
	for _, s := range []section{overviewSection, queriesSection, runningSection, tablesSection, summariesSection, validationsSection, clusterSection} {
		menu = append(menu, choice{s.Title, f.To(s.Page), s == f.Section})
	}
	return menu
}

// Ranges links to this page over each range.
func (f frame) Ranges() (ranges []choice) {
	for _, r := range history.Ranges {
		ranges = append(ranges, choice{r.String(), f.With("range", r.String()), r == f.Range})
	}
	return ranges
}

// Period words the range.
func (f frame) Period() string {
	return "the last " + [...]string{"10 minutes", "hour", "24 hours", "7 days"}[f.Range]
}

// filter is one way to narrow a list.
type filter[Row any] struct {
	value, label string
	keeps        func(Row) bool
}

// narrow applies the filter that the parameter "show" names, and links to each with its count.
func narrow[Row any](f frame, rows []Row, filters ...filter[Row]) ([]Row, []choice) {
	shown, chosen := rows, ""
	var choices []choice
	for _, by := range filters {
		kept := slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return !by.keeps(row) })
		current := by.value == f.query.Get("show")
		if current {
			shown, chosen = kept, by.value
		}
		if current || len(kept) > 0 {
			choices = append(choices, choice{cmp.Or(by.label, by.value) + " " + count(len(kept)), f.With("show", by.value), current})
		}
	}
	return shown, append([]choice{{"all " + count(len(rows)), f.With("show", ""), chosen == ""}}, choices...)
}
