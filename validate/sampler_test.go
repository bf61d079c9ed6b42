package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"accelproxy/frontend"
)

type oneStatement struct {
	frontend.Session
	statement frontend.Statement
}

func (s oneStatement) Inspect([]byte) frontend.Statement { return s.statement }

func TestSamplingKeepsAPlannerOne(t *testing.T) {
	var s sampler
	s.open(Options{})
	sampled := func(inner frontend.Statement) frontend.Statement {
		return sampledSession{oneStatement{statement: inner}, &s, "reporter"}.Inspect([]byte("SELECT 1"))
	}
	planner := sampled(struct{ frontend.Planner }{})
	assert.Implements(t, (*frontend.Planner)(nil), planner)
	assert.Implements(t, (*frontend.Failer)(nil), planner)
	assert.NotImplements(t, (*frontend.Planner)(nil), sampled(struct{ frontend.Statement }{}))
}
