package offload

import (
	"slices"
	"time"

	"accelproxy/eligibility"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// asker puts one run's asks to the client's backend, for as long as that pays.
type asker struct {
	x      *execution
	asks   []ducksql.Ask
	budget *eligibility.Budget
	// sampled marks the asks whose pace has been measured.
	sampled  []bool
	trickles []eligibility.Trickle
}

func (x *execution) newAsker(asks []ducksql.Ask) *asker {
	return &asker{
		x: x, asks: asks, budget: x.shape.Budget(x.cost, x.estimate, x.foreseen),
		sampled: make([]bool, len(asks)), trickles: slices.Repeat([]eligibility.Trickle{{Rows: x.largestTable()}}, len(asks)),
	}
}

func (a *asker) answer(call int, arguments wire.Batch) (wire.Batch, error) {
	if arguments.Rows < eligibility.FullBatch || a.x.estimate == 0 {
		return a.send(call, arguments)
	}
	// Many more are likely to follow, and the first would end the source's run.
	if a.x.source.racing() {
		return wire.Batch{}, a.budget.GiveUp()
	}
	if a.sampled[call] {
		return a.send(call, arguments)
	}
	// A whole batch of a slow function can take longer than giving up may cost.
	a.sampled[call] = true
	sample, rest := arguments.Cut(eligibility.SampleRows)
	answers, err := a.send(call, sample)
	if err != nil {
		return wire.Batch{}, err
	}
	others, err := a.send(call, rest)
	answers.Extend(others)
	return answers, err
}

func (a *asker) send(call int, arguments wire.Batch) (wire.Batch, error) {
	if err := a.budget.Spend(arguments.Rows, len(arguments.Data)); err != nil {
		return wire.Batch{}, err
	}
	ask, began := a.asks[call], time.Now()
	answers, err := a.x.source.over(ask.SQL, []int16{ducksql.Format(ask.Result)}, ask.Args, nil, arguments)
	if err != nil {
		return answers, err
	}
	took, crowd := time.Since(began), a.x.crowd()
	a.budget.Took(arguments.Rows, took/time.Duration(crowd))
	return answers, a.budget.Follow(&a.trickles[call], arguments.Rows, took, crowd)
}
