package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"accelproxy/control/monitor"
)

const (
	maxSteps  = 90
	minWindow = time.Minute
)

// chart is drawn in a box of 100 by 100.
type chart struct {
	Title, Top, Middle, Window string
	Lines                      []line
}

type line struct{ Name, Class, Latest, Points, Area string }

// measure gives one value for a run of samples, whose first is the last of the run before.
type measure struct {
	name, class string
	of          func([]monitor.Point) float64
}

func charts(points []monitor.Point) []chart {
	seconds := func(s float64) string { return duration(time.Duration(s * float64(time.Second))) }
	number := func(n float64) string {
		if n < 100 {
			return humanize.FtoaWithDigits(n, 1)
		}
		return humanize.Comma(int64(n))
	}
	return []chart{
		draw("Replication lag", points, 0.1, seconds, measure{"", "lag", worstLag}),
		draw("Rows applied per second", points, 10, number, measure{"", "apply", rate(func(p monitor.Point) int64 { return p.AppliedRows })}),
		draw("Queries per second", points, 1, number,
			measure{"accelerator", "accelerator", rate(func(p monitor.Point) int64 { return p.Accelerator.Calls })},
			measure{"source", "source", rate(func(p monitor.Point) int64 { return p.Source.Calls })}),
	}
}

func worstLag(run []monitor.Point) (worst float64) {
	for _, p := range run[1:] {
		worst = max(worst, p.Lag.Seconds())
	}
	return worst
}

// rate ignores the steps in which a node that was away drops or restores its count.
func rate(counter func(monitor.Point) int64) func([]monitor.Point) float64 {
	return func(run []monitor.Point) float64 {
		var sum int64
		for i, p := range run[1:] {
			if !run[i].Down || p.Down {
				sum += max(0, counter(p)-counter(run[i]))
			}
		}
		return float64(sum) / max(run[len(run)-1].At.Sub(run[0].At).Seconds(), 0.001)
	}
}

func draw(title string, points []monitor.Point, top float64, format func(float64) string, measures ...measure) chart {
	var runs [][]monitor.Point
	window := minWindow
	for end, step := len(points)-1, len(points)/maxSteps+1; end > 0; end -= step {
		runs = append(runs, points[max(0, end-step):end+1])
		window = max(window, points[len(points)-1].At.Sub(points[end].At))
	}
	values := make([][]float64, len(measures))
	for i, m := range measures {
		for _, run := range runs {
			values[i] = append(values[i], m.of(run))
		}
		top = slices.Max(append([]float64{top}, values[i]...))
	}
	top = roundUp(top)
	c := chart{Title: title, Top: format(top), Middle: format(top / 2), Window: duration(window.Round(time.Second))}
	for i, m := range measures {
		l := line{Name: m.name, Class: m.class, Latest: "–"}
		var path strings.Builder
		x := 100.0
		for j, run := range runs {
			x = 100 - 100*points[len(points)-1].At.Sub(run[len(run)-1].At).Seconds()/window.Seconds()
			fmt.Fprintf(&path, "%.1f,%.1f ", x, 100-100*values[i][j]/top)
		}
		if len(runs) > 0 {
			l.Latest, l.Points, l.Area = format(values[i][0]), path.String(), fmt.Sprintf("100,100 %s%.1f,100", &path, x)
		}
		c.Lines = append(c.Lines, l)
	}
	return c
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
