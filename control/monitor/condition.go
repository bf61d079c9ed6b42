package monitor

import (
	"context"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

// patience keeps the views and the console answering while the node hangs.
const patience = 5 * time.Second

// mostBacklog allows for a burst of writes, such as one large transaction.
const mostBacklog = 10 * time.Second

// State sums up the accelerator in a word.
type State string

// The states, worst first.
const (
	Down    State = "down"
	Failing State = "failing"
	Off     State = "off"
	Paused  State = "paused"
	Lagging State = "lagging"
	Loading State = "loading"
	Running State = "running"
)

// Condition is the copy's status, with a verdict.
type Condition struct {
	replica.Status
	State State
	// Problem says what is wrong. Next is the step to take, where Problem names none.
	Problem, Next string
}

// NodeAdvice is the step to take for a remote node that does not serve.
const NodeAdvice = "Check that accelproxy node runs at that address with the same certificates, and read its log."

const (
	meanwhile     = "Queries run on the source meanwhile. "
	doctorAdvice  = "accelproxy doctor checks the source, and prints what it needs."
	restartAdvice = "The node restarts by itself; if this lasts, the proxy's log says why."
	lagAdvice     = "If this lasts, give the accelerator more CPU, or remove the tables that are written most."
)

var starting = Condition{State: Down, Problem: "the accelerator is starting", Next: meanwhile}

// Check asks the copy now.
func Check(ctx context.Context, copy replica.Controller, h *history.History) Condition {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := copy.Status(ctx)
	c := Condition{Status: status, State: Running}
	switch {
	case err != nil:
		c.State, c.Problem = Down, "the accelerator does not answer: "+err.Error()
		c.Next = meanwhile + restartAdvice
	case status.Problem != "" && len(status.Tables) == 0:
		c.State, c.Problem = Down, status.Problem
		if c.Next = meanwhile + doctorAdvice; status.Nodes != nil {
			c.Next = meanwhile + NodeAdvice
		}
	case status.Problem != "" && !status.Paused:
		c.State, c.Problem, c.Next = Failing, status.Problem, "Queries that need newer data run on the source. "+doctorAdvice
	case h.Off():
		c.State, c.Problem = Off, "acceleration is switched off; CALL accel.start_acceleration() switches it on"
	case status.Paused:
		c.State, c.Problem = Paused, "replication is paused; CALL accel.resume_replication() resumes it"
	case status.Backlog > mostBacklog:
		c.State, c.Problem = Lagging, "replication does not keep up with the source; queries that need newer data run there"
		c.Next = lagAdvice
	case c.Count(replica.Loading) > 0:
		c.State = Loading
	}
	return c
}

// Count is the number of tables in a state.
func (c Condition) Count(state replica.State) (n int) {
	for _, table := range c.Tables {
		if table.State == state {
			n++
		}
	}
	return n
}
