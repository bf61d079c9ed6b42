// Package report prints a document of tables as text, or as one self-contained HTML page.
package report

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

const textWidth = 70

var (
	//go:embed report.html
	pageSource string
	page       = template.Must(template.New("report").Parse(pageSource))
)

// Document is a report as people read it.
type Document struct {
	Title, Subtitle string
	Figures         []Figure
	Sections        []Section
	Snippets        []Snippet
}

// Snippet is lines to paste, which are never wrapped.
type Snippet struct {
	Title string
	Lines []string
}

// Figure is a headline value.
type Figure struct {
	Label, Value string
	Alarm        bool
}

// Section is a table with a title. One without rows is left out.
type Section struct {
	Title, Note string
	// Columns whose name ends in a blank hold numbers.
	Columns []string
	Rows    [][]string
}

// Add appends a row.
func (s *Section) Add(cells ...string) { s.Rows = append(s.Rows, cells) }

// Numeric reports whether a column is set to the right.
func (s Section) Numeric(column int) bool { return strings.HasSuffix(s.Columns[column], " ") }

// Reporter is a report that is also its own JSON.
type Reporter interface{ Document() Document }

// Write prints a report as text, json or html.
func Write(out io.Writer, format string, report Reporter) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	case "html":
		return page.Execute(out, report.Document())
	}
	_, err := io.WriteString(out, report.Document().text())
	return err
}

func (d Document) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n%s\n\n", Printable(d.Title), Printable(d.Subtitle))
	for _, f := range d.Figures {
		fmt.Fprintf(&out, "  %s: %s\n", f.Label, Printable(f.Value))
	}
	for _, s := range d.Sections {
		if len(s.Rows) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n%s\n", s.Title)
		if s.Note != "" {
			fmt.Fprintln(&out, text.WrapSoft(s.Note, 2*textWidth))
		}
		t := Table(&out)
		var configs []table.ColumnConfig
		for i := range s.Columns {
			configs = append(configs, table.ColumnConfig{Number: i + 1, WidthMax: textWidth, WidthMaxEnforcer: text.WrapSoft})
			if s.Numeric(i) {
				configs[i].Align = text.AlignRight
			}
		}
		t.SetColumnConfigs(configs)
		t.AppendHeader(row(s.Columns))
		for _, cells := range s.Rows {
			t.AppendRow(row(cells))
		}
		t.Render()
	}
	for _, s := range d.Snippets {
		fmt.Fprintf(&out, "\n%s:\n\n", s.Title)
		for _, line := range s.Lines {
			fmt.Fprintf(&out, "  %s\n", Printable(line))
		}
	}
	return out.String()
}

func row(cells []string) (r table.Row) {
	for _, cell := range cells {
		r = append(r, strings.TrimSpace(Printable(cell)))
	}
	return r
}

// Millis is a time as JSON reports hold it.
type Millis float64

// Of converts a duration.
func Of(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// Duration converts it back.
func (m Millis) Duration() time.Duration { return time.Duration(m * Millis(time.Millisecond)) }

func (m Millis) String() string {
	switch {
	case m < 1000:
		return fmt.Sprintf("%.1f ms", float64(m))
	case m < 100_000:
		return fmt.Sprintf("%.2f s", float64(m/1000))
	}
	if m < 6_000_000 {
		return fmt.Sprintf("%.1f min", m.Duration().Minutes())
	}
	return humanize.CommafWithDigits(m.Duration().Hours(), 1) + " h"
}

// Number prints nine digits or all of the whole part, without an exponent.
func Number(n float64) string {
	whole := len(strconv.FormatFloat(math.Abs(n), 'f', 0, 64))
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'f', max(0, 9-whole), 64), 64)
	return humanize.Commaf(rounded)
}

// Speedup prints how many times shorter after is.
func Speedup(before, after Millis) string {
	if after <= 0 {
		return ""
	}
	return fmt.Sprintf("%.1fx", float64(before/after))
}
