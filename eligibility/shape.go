package eligibility

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"accelproxy/internal/sqltext"
)

// mostShapes bounds what is remembered.
const mostShapes = 20_000

// NoUserTable is the verdict on a query without a FROM.
var NoUserTable = &Refusal{Reason: NoTable}

// sessionFunctions are parts of the names of those that applications call for their effect.
var sessionFunctions = []string{"pg_", "txid_", "set_config", "nextval", "currval", "setval", "lastval"}

// Shapes remembers statements that differ only in their literals.
type Shapes struct {
	byHash *lru.Cache[uint64, *Shape]
	pace   pace
}

// NewShapes returns an empty set.
func NewShapes() *Shapes {
	byHash, _ := lru.New[uint64, *Shape](mostShapes)
	return &Shapes{byHash: byHash}
}

// Shape is what is known of one. It only ever chooses between two right answers, so it may be wrong.
type Shape struct {
	Hash uint64
	// NoFrom is set when the text names no table, and NoTable when it calls no user's function either.
	NoFrom, NoTable bool
	// SetsConfig is set when it may change a setting.
	SetsConfig bool
	// MayStore is set when it may put its result into a table.
	MayStore bool

	settled atomic.Pointer[verdict]
	// looks counts the executions that are still to be probed despite the verdict.
	looks atomic.Int32
	pace  *pace

	mutex sync.Mutex
	// cheap counts the latest probes in a row that found it not worth accelerating. heavy is set once one did.
	cheap   int32
	heavy   bool
	timings map[int]*timing
	// lookedAgain is when a slow run last asked for looks.
	lookedAgain time.Time
}

// verdict is a refusal that stands without a probe. A zero until stands for as long as the query stays fast.
type verdict struct {
	refusal *Refusal
	until   time.Time
}

// Of returns a statement's shape.
func (s *Shapes) Of(sql []byte) *Shape {
	hash := sqltext.Shape(sql)
	if shape, ok := s.byHash.Get(hash); ok {
		return shape
	}
	lower := bytes.ToLower(sql)
	has := func(word string) bool { return bytes.Contains(lower, []byte(word)) }
	shape := &Shape{Hash: hash, NoFrom: !has("from") && !has("table"), SetsConfig: has("set_config"), MayStore: has("into"), pace: &s.pace}
	if shape.NoFrom {
		shape.NoTable = !has("(") || slices.ContainsFunc(sessionFunctions, has)
		// Few of these are reports, so none is probed until it has been slow.
		shape.settled.Store(cheapShape)
	}
	s.byHash.Add(hash, shape)
	return shape
}

// Settled returns the reason for sending an execution to the source without a probe, if there is one.
func (s *Shape) Settled() *Refusal {
	v := s.settled.Load()
	if v == nil || !v.until.IsZero() && time.Now().After(v.until) {
		return nil
	}
	if s.looks.Load() > 0 && s.looks.Add(-1) >= 0 {
		return nil
	}
	return v.refusal
}

// Cheap reports whether the shape has settled as not worth a probe.
func (s *Shape) Cheap() bool { return s.settled.Load() == cheapShape }

// respite is how long a refusal stands for the whole shape. Those that depend on the session do not.
var respite = map[Reason]time.Duration{
	Unsupported: 10 * time.Second, NotReadOnly: time.Minute, NoTable: time.Minute, TooComplex: time.Second,
	NotAccelerated: 200 * time.Millisecond, NoAccelerator: 200 * time.Millisecond,
}

// Refused notes that a probe was in vain.
func (s *Shape) Refused(refusal *Refusal) {
	if d := respite[refusal.Reason]; d > 0 {
		// Other roles share the shape, and may not know the names in the detail.
		s.settled.Store(&verdict{&Refusal{Reason: refusal.Reason}, time.Now().Add(d)})
	}
}
