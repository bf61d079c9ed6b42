package incremental

import (
	"encoding/json"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
)

// reloadShownFor is how long Status tells of a reload. Proxies look far more often, and keep the record.
const reloadShownFor = 10 * time.Minute

// noteReload comes before a copy is given up for good reason. The caller holds mu.
func (t *tracked) noteReload(cause string) {
	if t.loaded != nil {
		t.reload = &replica.Reload{At: time.Now(), Cause: cause}
	}
}

func (t *tracked) recentReload() *replica.Reload {
	if t.reload == nil || time.Since(t.reload.At) > reloadShownFor {
		return nil
	}
	return t.reload
}

// describeTable serves replica.DescribeTable.
func (k *Keeper) describeTable(oid uint32) ([]string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t := k.tables[oid]
	if t == nil || t.loaded == nil {
		return nil, nil
	}
	var columns []replica.ColumnStatus
	for _, a := range t.loaded.Source.Attributes {
		if !a.Dropped {
			columns = append(columns, describeColumn(a, t.loaded.pinned, t.loaded.Omitted[a.Number]))
		}
	}
	text, err := json.Marshal(columns)
	return []string{string(text)}, err
}

func describeColumn(a source.Attribute, table replica.Table, omitted string) replica.ColumnStatus {
	c := replica.ColumnStatus{Name: a.Name, Type: a.TypeName, Key: a.Key}
	switch bounds, copied := table.Columns[a.Number]; {
	case bounds.Unfit:
		c.Obstacle = "it has held a value that the copy cannot store exactly"
	case copied:
		c.Storage = replica.StorageOf(a.Type, a.Modifier).String()
	default:
		c.Obstacle = omitted
	}
	return c
}

// advice says what to do about a table that queries cannot use, whose state and reason they have been told.
func advice(state replica.State) string {
	switch state {
	case replica.Disabled:
		return "Enable the table with CALL accel.enable_tables."
	case replica.Unsupported:
		return "Mend what the reason names. The table is on the list already, and is then copied by itself."
	default:
		return "Nothing to do: the query is accelerated once the table is ready. accel.tables shows the progress."
	}
}

const (
	resumeAdvice  = "Resume replication with CALL accel.resume_replication()."
	stalledAdvice = "Replication has stopped, so a longer wait will not help: accel.status says what to do."
)
