package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// floor is added to both times of a ratio, as ClickBench does, so that the quickest queries do not decide the mean.
const floor = 10 * time.Millisecond

// result is one query on each side.
type result struct {
	name, verdict, route string
	source, proxy, bare  time.Duration
	trips                int64
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func printHeading() {
	fmt.Printf("%-46s %10s %9s %9s %8s %5s  %-9s %s\n", "query (ms)", "PostgreSQL", "proxy", "DuckDB", "gain", "trips", "bytes", "route")
}

func (r result) print() {
	fmt.Printf("%-46s %10.1f %9.1f %9.1f %7.2fx %5d  %-9s %s\n", r.name, milliseconds(r.source), milliseconds(r.proxy), milliseconds(r.bare),
		r.source.Seconds()/r.proxy.Seconds(), r.trips, r.verdict, r.route)
}

func median[T cmp.Ordered](results []result, of func(result) T) T {
	values := make([]T, len(results))
	for i, r := range results {
		values[i] = of(r)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// summarize prints the ratios, and fails if any answer differs.
func summarize(results []result) error {
	var total result
	var accelerated []result
	var gain, loss float64
	slower, verdicts, count := 0, map[string]int{}, float64(len(results))
	for _, r := range results {
		total.source, total.proxy, total.bare = total.source+r.source, total.proxy+r.proxy, total.bare+r.bare
		total.trips = max(total.trips, r.trips)
		gain += math.Log(r.source.Seconds()/r.proxy.Seconds()) / count
		loss += math.Log((r.proxy+floor).Seconds()/(r.bare+floor).Seconds()) / count
		if verdicts[r.verdict]++; r.verdict == different {
			fmt.Println("differs:", r.name)
		}
		if r.route == "accelerator" {
			accelerated = append(accelerated, r)
		}
		if r.proxy > r.source*11/10+3*time.Millisecond {
			slower++
		}
	}
	fmt.Printf("%d queries, %d accelerated, %d slower than PostgreSQL by over 10%% plus 3 ms; bytes: %v\n", len(results), len(accelerated), slower, verdicts)
	fmt.Printf("PostgreSQL %.3f s, proxy %.3f s; geometric mean gain %.2fx\n", total.source.Seconds(), total.proxy.Seconds(), math.Exp(gain))
	if total.bare > 0 {
		fmt.Printf("warm bare DuckDB %.3f s; the proxy takes %.2fx that in total, %.2fx as a geometric mean with 10 ms added, and %.1f ms more at the median\n",
			total.bare.Seconds(), total.proxy.Seconds()/total.bare.Seconds(), math.Exp(loss),
			milliseconds(median(results, func(r result) time.Duration { return r.proxy - r.bare })))
	}
	if total.trips > 0 && accelerated != nil {
		fmt.Printf("round trips on the client's backend: %d for the median accelerated query, %d at most\n",
			median(accelerated, func(r result) int64 { return r.trips }), total.trips)
	}
	if verdicts[different] > 0 {
		return errors.New("answers differ")
	}
	return nil
}
