package settings

import (
	"math"
	"regexp"
	"time"
)

const day = 24 * time.Hour

var (
	term  = regexp.MustCompile(`^([0-9.]+) ?([a-z]+) ?`)
	units = map[string]time.Duration{
		"ms": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour, "d": day, "day": day, "days": day,
	}
)

func refreshAge(text string) (time.Duration, bool) {
	if text == "any" {
		return AnyAge, true
	}
	digits, ok := quantity(text)
	if !ok {
		return withUnits(text)
	}
	// Db2's timestamp duration. The shortest month and year never allow more staleness than was asked for.
	total, rest := math.Mod(digits, 100)*float64(time.Second), math.Floor(digits/100)
	for _, unit := range []time.Duration{time.Minute, time.Hour, day, 28 * day} {
		total, rest = total+math.Mod(rest, 100)*float64(unit), math.Floor(rest/100)
	}
	return saturate(total + rest*float64(365*day)), rest <= 9999
}

func waitForData(text string) (time.Duration, bool) {
	if text == "auto" {
		return AutoWait, true
	}
	seconds, ok := quantity(text)
	wait := saturate(seconds * float64(time.Second))
	if !ok {
		wait, ok = withUnits(text)
	}
	return wait, ok && wait <= maxWait
}

// withUnits reads times as PostgreSQL's settings and intervals spell them: 90s, 1 hour 30 min.
func withUnits(text string) (time.Duration, bool) {
	for total := 0.0; ; {
		found := term.FindStringSubmatch(text)
		if found == nil {
			return 0, false
		}
		n, ok := quantity(found[1])
		if !ok || units[found[2]] == 0 {
			return 0, false
		}
		total += n * float64(units[found[2]])
		if text = text[len(found[0]):]; text == "" {
			return saturate(total), true
		}
	}
}

func saturate(nanoseconds float64) time.Duration {
	if nanoseconds >= float64(AnyAge) {
		return AnyAge
	}
	return time.Duration(math.Round(nanoseconds))
}
