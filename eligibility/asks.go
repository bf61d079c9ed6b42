package eligibility

import "time"

// What an ask costs both engines together, as measured on the shop's reports.
const (
	askPrice     = 200 * time.Microsecond
	askRowPrice  = 2 * time.Microsecond
	askBytePrice = 40 * time.Nanosecond
)

const (
	// A FullBatch of values suggests that nearly every row is being shipped.
	FullBatch = 500
	// SampleRows are enough to time a function by, once startPrice is taken off for preparing it.
	SampleRows, startPrice = 200, time.Millisecond
)

const (
	// largestAsk keeps the memory that a backend needs for one within reason.
	largestAsk = 128 << 20
	// Asks that are foreseen may take one part in foreseenPart of the source's likely time, which is often twice the truth.
	foreseenPart = 4
	// Giving up is cheap during the first part in lossPart of that time.
	lossPart = 10
	// Asks that are not foreseen may take one part in surprisePart, or leastSurprise. That much is lost if the source answers after all.
	surprisePart, leastSurprise = 16, 3 * time.Millisecond
)

var asksMuch = &Refusal{Reason: NoGain, Detail: "too much of it is left to PostgreSQL"}

// WeighAsks refuses a query that is expected to send PostgreSQL so many values of some width.
func WeighAsks(values, width float64, estimate time.Duration) error {
	if values*(float64(askRowPrice)+width*float64(askBytePrice)) > float64(estimate/foreseenPart) {
		return asksMuch
	}
	return nil
}

// Budget limits what one execution may ask of PostgreSQL, so that giving up costs little.
type Budget struct {
	shape    *Shape
	cost     float64
	estimate time.Duration
	began    time.Time
	// spent is the price of all asks, and surprise that of the full ones which were not foreseen. sunk is the run's
	// time before the first of those.
	spent, surprise, sunk time.Duration
	// foreseen counts the rows to come that WeighAsks has allowed.
	foreseen float64
	// perRow is what the latest full ask really took.
	perRow time.Duration
}

// Budget starts one. A zero estimate means that there is no benefit test, and so no limit.
func (s *Shape) Budget(cost float64, estimate time.Duration, foreseen float64) *Budget {
	return &Budget{shape: s, cost: cost, estimate: estimate, foreseen: foreseen, began: time.Now()}
}

// Spend is called before an ask. Where the operands are few, batches soon shrink to nothing; full ones mean that
// nearly every row is being shipped. Late in a run they are more likely groups than rows, and get as long as it has taken.
func (b *Budget) Spend(rows, bytes int) error {
	if bytes > largestAsk {
		return Refuse(TooComplex, "PostgreSQL would have to be sent over %d MB at once", largestAsk>>20)
	}
	price := askPrice + max(time.Duration(rows)*askRowPrice+time.Duration(bytes)*askBytePrice, time.Duration(rows)*b.perRow)
	b.foreseen -= float64(rows)
	if b.spent += price; rows >= FullBatch && b.foreseen < 0 {
		if b.surprise == 0 {
			b.sunk = time.Since(b.began)
		}
		b.surprise += price
	}
	// What is foreseen counts now, at the pace so far, so that the end comes early if it must.
	ahead := time.Duration(max(b.foreseen, 0) * float64(b.perRow))
	pays := b.spent+ahead < max(b.estimate/2, slow)
	if time.Since(b.began) > b.allowance() {
		// Giving up is no longer cheap, and the time that has gone is lost either way.
		pays = pays || ahead < b.estimate/2 && b.spent < b.estimate
	}
	if b.estimate == 0 || pays && b.surprise < max(b.estimate/surprisePart, leastSurprise, b.sunk) {
		return nil
	}
	return b.GiveUp()
}

// allowance is what a run may lose to the source.
func (b *Budget) allowance() time.Duration { return b.estimate/lossPart + leastSurprise }

// GiveUp leaves the query to the source, and counts that as a loss.
func (b *Budget) GiveUp() error {
	b.shape.GaveUp(b.cost, 0)
	return asksMuch
}

// Took learns from an ask, since some functions take far longer than sending their operands does.
func (b *Budget) Took(rows int, elapsed time.Duration) {
	switch {
	case rows >= FullBatch:
		b.perRow = elapsed / time.Duration(rows)
	case rows >= SampleRows:
		b.perRow = max(b.perRow, (elapsed-startPrice)/time.Duration(rows))
	}
}
