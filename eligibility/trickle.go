package eligibility

import "time"

const (
	// DuckDB asks at most once for each vectorRows rows that it scans.
	vectorRows = 2048
	// A forecast compares the latest trickleAsks with those before them.
	trickleAsks = 4
)

// Trickle follows one expression's asks. Where nearly every vector brings a few new values, they cost little each
// and more than the source's time together. They also count the vectors, and so tell how far the scan has come.
type Trickle struct {
	// Rows are those of the query's largest table.
	Rows int64

	asks int64
	// The asks since then have taken so long over so many values. Those before them had valuesBefore.
	then                 time.Time
	took                 time.Duration
	values, valuesBefore int
}

// ahead notes an ask. Now and then it returns the likely time to the end of the scan, and otherwise zero.
func (t *Trickle) ahead(values int, took time.Duration) time.Duration {
	if t.asks, t.values, t.took = t.asks+1, t.values+values, t.took+took; t.asks%trickleAsks != 0 {
		return 0
	}
	passed := time.Since(t.then)
	// The asks about a column with few values shrink, and then come ever more rarely.
	steady := t.asks > trickleAsks && 4*t.values >= 3*t.valuesBefore && 5*t.took >= passed
	if t.then, t.took, t.values, t.valuesBefore = time.Now(), 0, 0, t.values; !steady {
		return 0
	}
	return passed / trickleAsks * time.Duration(max(t.Rows/vectorRows-t.asks, 0))
}

// Follow notes an ask, and gives up if those to come would outlast the source. The forecast is rough, so after the
// first it counts only while giving up is cheap.
func (b *Budget) Follow(t *Trickle, values int, took time.Duration, crowd int64) error {
	ahead := t.ahead(values, took) / time.Duration(crowd)
	early := t.asks <= 2*trickleAsks && time.Since(b.began) < b.estimate/2 || time.Since(b.began) < b.allowance()
	if b.estimate > 0 && ahead > b.estimate && early {
		return b.GiveUp()
	}
	return nil
}
