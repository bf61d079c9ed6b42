package validate

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"accelproxy/internal/wire"
)

// A run names rows, which must stay out of the source's log. So it goes to the proxy in the text of statements for which
// the backend gets a stand-in, and not as a parameter. Each part is small, since the proxy leaves a huge statement to the source.
const (
	partBytes  = 8 << 10
	mostUpload = 64 << 20
)

// record hands the run to the proxy, and takes it back with the actions filled in.
func (r remote) record(ctx context.Context, run *Run) error {
	text, err := json.Marshal(run)
	if err != nil {
		return err
	}
	for part := range slices.Chunk(text, partBytes) {
		if err := r.send(ctx, partSQL, wire.Request{SQL: "'" + hex.EncodeToString(part) + "'"}, func([][]byte) {}); err != nil {
			return err
		}
	}
	if err := r.send(ctx, recordSQL, wire.Request{}, func(row [][]byte) { text = slices.Clone(row[0]) }); err != nil {
		return err
	}
	return json.Unmarshal(text, run)
}

func (g *gateSession) receive(literal string) (err error) {
	if len(g.upload) > mostUpload {
		g.upload = nil
		return wire.Errorf("54000", "a validation's result may have %d MB at most", mostUpload>>20)
	}
	if g.upload, err = hex.AppendDecode(g.upload, []byte(strings.Trim(literal, "'"))); err != nil {
		g.upload = nil
		return wire.Errorf("22023", "not a part of a validation: %v", err)
	}
	return nil
}

func (g *gateSession) record(ctx context.Context) ([]byte, error) {
	run, err := decodeRun(g.upload)
	if g.upload = nil; err != nil {
		return nil, wire.Errorf("22023", "not a validation: %v", err)
	}
	run.Kind = manualRun
	g.service.record(ctx, &run)
	text, err := json.Marshal(run)
	if err != nil {
		return nil, fmt.Errorf("return the validation: %w", err)
	}
	return text, nil
}
