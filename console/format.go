package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"accelproxy/control/history"
)

var formats = template.FuncMap{
	"duration": duration, "moment": moment, "ago": ago, "sentence": sentence, "shorten": shorten, "plural": plural, "join": strings.Join,
	"count": count, "count64": humanize.Comma, "route": history.Route, "since": time.Since, "cause": cause,
	"bytes":   func(n int64) string { return humanize.Bytes(uint64(max(n, 0))) },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
}

// duration keeps two or three digits, in the unit that a person would use.
func duration(d time.Duration) string {
	switch {
	case d < 0:
		return "−" + duration(-d)
	case d == 0:
		return "0 s"
	case d < 100*time.Microsecond:
		return "<0.1 ms"
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 100*time.Second:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < 100*time.Minute:
		return humanize.FtoaWithDigits(d.Minutes(), 1) + " min"
	}
	return humanize.CommafWithDigits(d.Hours(), 1) + " h"
}

func seconds(s float64) string { return duration(time.Duration(s * float64(time.Second))) }

func rate(n float64) string {
	switch {
	case n < 1:
		return humanize.FtoaWithDigits(n, 2)
	case n < 100:
		return humanize.FtoaWithDigits(n, 1)
	}
	return humanize.Comma(int64(n))
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func moment(at time.Time) string { return at.Local().Format("Mon 2 Jan 15:04") }

func ago(at time.Time) string {
	switch since := time.Since(at); {
	case at.IsZero():
		return "never"
	case since < 10*time.Second:
		return "just now"
	case since < time.Minute:
		return fmt.Sprintf("%d s ago", since/(10*time.Second)*10)
	case since < 2*time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", since/time.Hour)
	}
	return moment(at)
}

// sentence makes one of a message that is worded for a log.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if word, _, _ := strings.Cut(text, " "); size > 0 && !strings.ContainsAny(word, "._") {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// shorten leaves a list what its two lines can show.
func shorten(text string) string {
	if short := fmt.Sprintf("%.400s", text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
