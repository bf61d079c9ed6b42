package advise

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/wire"
)

const (
	// mostGuesses bounds the errors that one statement leaves in the source's log.
	mostGuesses = 24
	// neighbours is how many of the parameters nearest to an error are tried.
	neighbours = 4

	indeterminateType = "42P18"
)

var (
	paramNumber = regexp.MustCompile(`\$(\d+)`)
	// typeErrors are a missing or ambiguous function or operator, and types that cannot be matched or cast.
	typeErrors = []string{"42883", "42725", "42804", "42846", indeterminateType}
)

// describe finds types for the parameters. Where PostgreSQL cannot infer one, it tries some on the parameters
// nearest to the error, and keeps the first with which that error goes away.
func (d *draft) describe(try func(sql string, types []uint32) (wire.Call, error)) (wire.Call, error) {
	call, err := try(d.sql, d.types)
	for guesses := 0; ; {
		stuck, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || !slices.Contains(typeErrors, stuck.Code) {
			return call, err
		}
		moved := false
		for _, types := range d.guesses(stuck) {
			if guesses++; guesses > mostGuesses {
				break
			}
			next, failure := try(d.sql, types)
			if again, ok := errors.AsType[*pgconn.PgError](failure); !ok || again.Position > stuck.Position || again.Code == indeterminateType && *again != *stuck {
				call, err, d.types, moved = next, failure, types, true
				break
			}
		}
		if !moved {
			return call, err
		}
	}
}

func (d *draft) guesses(stuck *pgconn.PgError) (all [][]uint32) {
	open := slices.DeleteFunc(slices.Clone(d.params), func(p place) bool { return d.types[p.index] != 0 })
	if match := paramNumber.FindStringSubmatch(stuck.Message); match != nil {
		open = slices.DeleteFunc(open, func(p place) bool { return strconv.Itoa(p.index+1) != match[1] })
	}
	distance := func(p place) int {
		if p.compared {
			return len(d.sql)
		}
		return max(p.at-int(stuck.Position), 2*(int(stuck.Position)-p.at))
	}
	slices.SortFunc(open, func(a, b place) int { return distance(a) - distance(b) })
	for _, p := range open[:min(len(open), neighbours)] {
		for _, oid := range []uint32{pgtype.Int4OID, pgtype.TextOID} {
			types := slices.Clone(d.types)
			types[p.index] = oid
			all = append(all, types)
		}
	}
	return all
}
