package replica

import (
	"cmp"
	"context"
	"time"
)

// Controller reports on the copy and changes what it holds. Choices survive a restart.
type Controller interface {
	Status(ctx context.Context) (Status, error)
	// Control returns the names of the tables that it touched.
	Control(ctx context.Context, command Command) ([]string, error)
}

// Keeper keeps the copy current, inside the node.
type Keeper interface {
	// Pin waits for the tables, then calls begin while none of them can change. The caller runs release
	// when its transaction has ended.
	Pin(ctx context.Context, request PinRequest, begin func() error) (pinned Pinned, release func(), err error)
	Controller
}

// Action is a change to the copy.
type Action string

// The actions.
const (
	AddTables         Action = "add_tables"
	RemoveTables      Action = "remove_tables"
	ReloadTables      Action = "reload_tables"
	EnableTables      Action = "enable_tables"
	DisableTables     Action = "disable_tables"
	PauseReplication  Action = "pause_replication"
	ResumeReplication Action = "resume_replication"
	SetOrganizingKeys Action = "set_organizing_keys"
	GroomTables       Action = "groom_tables"
	// ConfigureTables replaces the patterns of the configuration. It is not stored, and the other choices still outrank it.
	ConfigureTables Action = "configure_tables"
)

// Command is an action on the tables that match schema.table patterns.
type Command struct {
	Action   Action
	Patterns []string
	// Columns is SetOrganizingKeys' list of names, with commas between, or SetDistributionKey's one.
	Columns string
	// Summaries serves the actions on summaries, which take no patterns.
	Summaries []SummaryNote
	// Expressions is NoteExpressions'.
	Expressions []ExpressionNote
	// Table is DescribeTable's.
	Table uint32
}

// State is a table's state in accel.tables.
type State string

// The states.
const (
	Loading     State = "loading"
	Ready       State = "ready"
	Disabled    State = "disabled"
	Unsupported State = "unsupported"
)

// Status is a node's condition.
type Status struct {
	// Source is zero until the node has reached it.
	Source Source
	// Problem says why replication is not running, and what to do; "" when it runs.
	Problem string
	Paused  bool
	// Lag is the age of the oldest unapplied commit; zero when there is none.
	Lag time.Duration
	// Backlog is how long replication has been unable to keep up with the source.
	Backlog     time.Duration
	RetainedWAL int64
	// AppliedRows counts row changes since the node started.
	AppliedRows int64
	// Queued and Running count queries, by Priority.
	Queued, Running [4]int
	Tables          []TableStatus
	Summaries       []SummaryStatus
	Expressions     []ExpressionStatus
	// Nodes is set where several accelerators stand behind one.
	Nodes []NodeStatus
	// Cluster is set where one is configured.
	Cluster *ClusterStatus `cbor:",omitempty"`
}

// NodeStatus is one accelerator's row in accel.nodes.
type NodeStatus struct {
	Name, Address string
	Reachable     bool
	// Problem is "" for a healthy node.
	Problem string
	Lag     time.Duration
	// Ready counts tables, Queries those queued or running, and Pins the snapshots that this proxy has opened there.
	Ready, Queries int
	Pins           int64
}

// TableStatus is one leaf table's row in accel.tables.
type TableStatus struct {
	OID          uint32
	Schema, Name string
	State        State
	Reason       string
	Rows, Bytes  int64
	// Progress is the share of a load that is done, from 0 to 1.
	Progress float64
	// Keys names the organizing keys, and Ordered is the share of rows that lie in their order.
	Keys    string
	Ordered float64
	Lag     time.Duration
	// Reload is the latest, for some minutes after it.
	Reload *Reload `cbor:",omitempty"`
	// Distribution is set for a table that has a copy in the cluster, or is getting one.
	Distribution *Distribution `cbor:",omitempty"`
	// Placement is set where several accelerators stand behind one.
	Placement []Placement `cbor:"-"`
}

// Compare orders tables by their names.
func (t TableStatus) Compare(other TableStatus) int {
	return cmp.Or(cmp.Compare(t.Schema, other.Schema), cmp.Compare(t.Name, other.Name))
}

// Place is where queries read the table: "node", ClusterName or BothPlaces.
func (t TableStatus) Place() string {
	switch d := t.Distribution; {
	case d != nil && !d.Replicated:
		return ClusterName
	case d != nil && d.State == Ready:
		return BothPlaces
	}
	return "node"
}
