package changelog

// KindHeartbeat is the one message that is ours, not pgoutput's. It is alone in its record.
const KindHeartbeat = 'H'

// Heartbeat describes the server and the slot that the records after it come from.
type Heartbeat struct {
	// Started is when the server started, in microseconds since 1970.
	Started int64
	// Created marks the first record from a new slot.
	Created bool
	// Synced is set when the slot came from the primary while this server was a standby.
	Synced bool
}

const (
	flagCreated = 1 << iota
	flagSynced
)

// Frames are those of the heartbeat's record.
func (h Heartbeat) Frames() []byte {
	var flags byte
	if h.Created {
		flags |= flagCreated
	}
	if h.Synced {
		flags |= flagSynced
	}
	return AppendFrame(nil, be.AppendUint64([]byte{KindHeartbeat, flags}, uint64(h.Started)))
}

// Heartbeat is zero for a record that is none.
func (r Record) Heartbeat() Heartbeat {
	message, _, _ := CutFrame(r.Frames)
	if len(message) < 10 || message[0] != KindHeartbeat {
		return Heartbeat{}
	}
	return Heartbeat{int64(be.Uint64(message[2:])), message[1]&flagCreated != 0, message[1]&flagSynced != 0}
}
