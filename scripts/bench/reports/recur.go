package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// The reports recur for warmRounds before they are timed for timedRounds. Nothing is tuned in between.
	warmRounds, timedRounds = 8, 7
	// updateOneEvent changes a column that some of the reports read.
	updateOneEvent = "UPDATE order_events SET satisfaction = satisfaction + 1 WHERE order_id = $1 AND counter = 1"
)

var dateLiteral = regexp.MustCompile(`'\d{4}-\d\d-\d\d`)

// later moves each date in a query by some days.
func later(sql string, days int) string {
	return dateLiteral.ReplaceAllStringFunc(sql, func(literal string) string {
		date, _ := time.Parse("'"+time.DateOnly, literal)
		return date.AddDate(0, 0, days).Format("'" + time.DateOnly)
	})
}

// recur asks RTABench's scans of events again and again, with other dates, each after a one-row UPDATE. A query's
// time is its median. Bare DuckDB's table is not updated.
func recur(ctx context.Context, s *sides, queries []query) (results []result, err error) {
	queries = slices.DeleteFunc(queries, func(q query) bool {
		return !strings.Contains(q.sql, "order_events") || strings.Contains(q.sql, "JOIN") || strings.Contains(q.sql, "EXISTS")
	})
	var orders int
	if err := s.source.QueryRow(ctx, "SELECT max(order_id) FROM orders").Scan(&orders); err != nil {
		return nil, err
	}
	runs := make([][]result, len(queries))
	for round := range warmRounds + timedRounds {
		var took time.Duration
		for i, q := range queries {
			if _, err := s.source.Exec(ctx, updateOneEvent, 1+(round*len(queries)+i)*7919%orders); err != nil {
				return nil, err
			}
			r, err := s.measure(ctx, query{q.name, later(q.sql, 3*round), later(q.bare, 3*round)}, 1)
			if err != nil {
				return nil, err
			}
			if took += r.proxy; r.verdict == different {
				return []result{r}, nil
			} else if round >= warmRounds {
				runs[i] = append(runs[i], r)
			}
		}
		fmt.Printf("round %d: %.1f ms through the proxy\n", round+1, milliseconds(took))
	}
	for _, each := range runs {
		r := each[len(each)-1]
		r.source = median(each, func(r result) time.Duration { return r.source })
		r.proxy = median(each, func(r result) time.Duration { return r.proxy })
		r.bare = median(each, func(r result) time.Duration { return r.bare })
		results = append(results, r)
		r.print()
	}
	var helpers string
	err = s.proxy.QueryRow(ctx, `SELECT concat(string_agg(format(E'%s uses, %s: %s\n', uses, state, what), '')) FROM (
		SELECT uses, state, expression FROM accel.stored_expressions UNION ALL SELECT uses, state, query FROM accel.mqts) AS s(uses, state, what)`).Scan(&helpers)
	fmt.Print(helpers)
	return results, err
}
