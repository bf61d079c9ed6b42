package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"accelproxy/control/history"
)

// chart is drawn in a box of 100 by 100.
type chart struct {
	Title, Top, Middle string
	Times              [3]string
	Lines              []line
	Bands              []band
}

// line is a series as SVG paths.
type line struct{ Name, Class, Latest, Path, Area, Dots string }

// band is one step, which tells its values to a pointer.
type band struct {
	X, Width, Note string
	Marked         bool
}

// timeAxis is the time that a chart covers, and the length of its slots.
type timeAxis struct {
	from, to time.Time
	step     time.Duration
}

func (a timeAxis) x(at time.Time) float64 {
	return min(max(100*at.Sub(a.from).Seconds()/a.to.Sub(a.from).Seconds(), 0), 100)
}

func (a timeAxis) label(at time.Time) string {
	switch length := a.to.Sub(a.from); {
	case length > 12*time.Hour:
		return at.Format("Mon 15:04")
	case length > 30*time.Minute:
		return at.Format("15:04")
	}
	return at.Format(time.TimeOnly)
}

// series is one measure of a slot. Where it is not known, its line has a gap: nothing is drawn as zero that was not zero.
type series[T any] struct {
	name, class string
	of          func(T) (value float64, known bool)
}

// plot describes a chart.
type plot[T any] struct {
	title string
	// floor is the least top of the axis.
	floor  float64
	format func(float64) string
	series []series[T]
	// bars stacks the series, and dotted shows each value as a dot.
	bars, dotted bool
	// marked, if set, shades the steps in which the accelerator was down.
	marked func(T) bool
}

func (p plot[T]) draw(axis timeAxis, slots []history.Slot[T]) chart {
	c := chart{Title: p.title, Times: [3]string{axis.label(axis.from), axis.label(axis.from.Add(axis.to.Sub(axis.from) / 2)), "now"}}
	top := p.floor
	for _, slot := range slots {
		start, stacked := time.Unix(slot.Start, 0), 0.0
		b := band{X: coordinate(axis.x(start)), Width: coordinate(axis.x(start.Add(axis.step)) - axis.x(start)), Note: axis.label(start)}
		for _, s := range p.series {
			if value, known := s.of(slot.Value); known {
				if top, b.Note = max(top, stacked+value), b.Note+" · "+strings.TrimSpace(s.name+" "+p.format(value)); p.bars {
					stacked += value
				}
			}
		}
		if b.Marked = p.marked != nil && p.marked(slot.Value); b.Marked {
			b.Note += " · the accelerator was down"
		}
		c.Bands = append(c.Bands, b)
	}
	top = roundUp(top)
	c.Top, c.Middle = p.format(top), p.format(top/2)
	stacked := make([]float64, len(slots))
	for _, s := range p.series {
		if p.bars {
			c.Lines = append(c.Lines, p.stack(s, axis, slots, top, stacked))
		} else {
			c.Lines = append(c.Lines, p.trace(s, axis, slots, top))
		}
	}
	return c
}

func coordinate(n float64) string { return fmt.Sprintf("%.2f", n) }

// trace joins the values of adjacent slots.
func (p plot[T]) trace(s series[T], axis timeAxis, slots []history.Slot[T], top float64) line {
	l := line{Name: s.name, Class: s.class, Latest: "–"}
	var path, area, dots strings.Builder
	var next time.Time
	var before struct{ x, y float64 }
	for _, slot := range slots {
		value, known := s.of(slot.Value)
		if !known {
			continue
		}
		start := time.Unix(slot.Start, 0)
		x, y := (axis.x(start)+axis.x(start.Add(axis.step)))/2, 100-100*value/top
		if start.Equal(next) {
			fmt.Fprintf(&path, "L%.2f %.1f", x, y)
			fmt.Fprintf(&area, "M%.2f 100V%.1fL%.2f %.1fV100Z", before.x, before.y, x, y)
		} else {
			fmt.Fprintf(&path, "M%.2f %.1fh0", x, y)
		}
		fmt.Fprintf(&dots, "M%.2f %.1fh0", x, y)
		next, before.x, before.y, l.Latest = start.Add(axis.step), x, y, p.format(value)
	}
	if l.Path, l.Area = path.String(), area.String(); p.dotted {
		l.Area, l.Dots = "", dots.String()
	}
	return l
}

// stack puts a series' bars on those below, and gives their total as its figure.
func (p plot[T]) stack(s series[T], axis timeAxis, slots []history.Slot[T], top float64, below []float64) line {
	var bars strings.Builder
	total := 0.0
	for i, slot := range slots {
		value, _ := s.of(slot.Value)
		start := time.Unix(slot.Start, 0)
		left, right := axis.x(start), axis.x(start.Add(axis.step))
		left, right = min(left, 98), max(right, 2) // A step that has just begun must be seen too.
		fmt.Fprintf(&bars, "M%.2f %.1fv%.1fH%.2fv%.1fZ", left+0.3, 100-100*below[i]/top, -100*value/top, right-0.3, 100*value/top)
		below[i], total = below[i]+value, total+value
	}
	return line{Name: s.name, Class: s.class + " bars", Latest: p.format(total), Area: bars.String()}
}

// roundUp gives the axis a top that halves well.
func roundUp(value float64) float64 {
	scale := math.Pow(10, math.Floor(math.Log10(value)))
	for _, nice := range []float64{1, 2, 3, 4, 6, 8} {
		if value <= nice*scale {
			return nice * scale
		}
	}
	return 10 * scale
}
