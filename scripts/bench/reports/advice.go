package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// checkAdvice hands the loaded source, the proxy and the queries to scripts/bench/advice.
func checkAdvice(ctx context.Context, o options, w *workload, work string) error {
	for _, q := range w.queries {
		if err := os.WriteFile(filepath.Join(work, q.name+".sql"), []byte(q.sql), 0o600); err != nil {
			return err
		}
	}
	check := exec.CommandContext(ctx, "scripts/bench/advice", o.Binary, o.Source, o.Proxy, work)
	check.Stdout, check.Stderr = os.Stdout, os.Stderr
	return check.Run()
}
