package control

import (
	"context"
	"strconv"
	"strings"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

func (r *Router) builtinProcedures() []Procedure {
	var procedures []Procedure
	for _, action := range []replica.Action{replica.AddTables, replica.RemoveTables, replica.ReloadTables, replica.EnableTables, replica.DisableTables, replica.GroomTables} {
		procedures = append(procedures, Procedure{Name: string(action), Params: []string{"pattern"}, Variadic: true,
			Run: func(ctx context.Context, args []string) ([]string, error) {
				return r.Copy.Control(ctx, replica.Command{Action: action, Patterns: args})
			}})
	}
	replication := func(action replica.Action, done string) Procedure {
		return Procedure{Name: string(action), Run: func(ctx context.Context, _ []string) ([]string, error) {
			_, err := r.Copy.Control(ctx, replica.Command{Action: action})
			return []string{done}, err
		}}
	}
	acceleration := func(name string, off bool, done string) Procedure {
		return Procedure{Name: name, Run: func(context.Context, []string) ([]string, error) {
			return []string{done}, r.SwitchOff(off)
		}}
	}
	return append(procedures,
		replication(replica.PauseReplication, "replication is paused"),
		replication(replica.ResumeReplication, "replication is running"),
		acceleration("stop_acceleration", true, "acceleration is off"),
		acceleration("start_acceleration", false, "acceleration is on"),
		Procedure{Name: string(replica.SetOrganizingKeys), Params: []string{"pattern", "columns"}, Variadic: true,
			Run: func(ctx context.Context, args []string) ([]string, error) {
				return r.Copy.Control(ctx, replica.Command{Action: replica.SetOrganizingKeys, Patterns: args[:1], Columns: strings.Join(args[1:], ",")})
			}},
		Procedure{Name: string(replica.SetDistributionKey), Params: []string{"pattern", "column"},
			Run: func(ctx context.Context, args []string) ([]string, error) {
				return r.Copy.Control(ctx, replica.Command{Action: replica.SetDistributionKey, Patterns: args[:1], Columns: args[1]})
			}},
		Procedure{Name: "cancel_query", Params: []string{"pid"}, Run: r.cancelQuery},
		Procedure{Name: "allow_query", Params: []string{"shape"}, Run: r.allowQuery},
	)
}

func (r *Router) cancelQuery(_ context.Context, args []string) ([]string, error) {
	pid, err := strconv.ParseUint(args[0], 10, 32)
	if err != nil || !r.History.Cancel(uint32(pid)) {
		return nil, wire.Errorf(undefinedObject, "no accelerated query has the pid %q; accel.activity lists them", args[0])
	}
	return []string{"cancelled"}, nil
}

func (r *Router) allowQuery(_ context.Context, args []string) ([]string, error) {
	shape, err := strconv.ParseUint(args[0], 16, 64)
	if _, barred := r.History.Barred(shape); err != nil || !barred {
		return nil, wire.Errorf(undefinedObject, "validation has not barred a shape %q; accel.queries lists shapes", args[0])
	}
	return []string{"the query may be accelerated again"}, r.History.Unbar(shape)
}
