package console

import (
	"fmt"
	"html/template"
	"time"

	"github.com/dustin/go-humanize"
)

var formats = template.FuncMap{
	"duration": duration,
	"count":    humanize.Comma,
	"bytes":    func(n int64) string { return humanize.Bytes(uint64(max(n, 0))) },
	"percent":  func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
}

// duration keeps two or three digits, in the unit that a person would use.
func duration(d time.Duration) string {
	switch {
	case d < 0:
		return "−" + duration(-d)
	case d == 0:
		return "0 s"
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
