package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/frontend/hba"
)

// Access is what the source says of who may connect.
type Access struct {
	// Known is set once the source has answered, and Readable if the service role may read its rules.
	Known, Readable bool
	// Rules are nil unless they have been read.
	Rules hba.Rules
	// Proxy and Server are the two ends of the service role's connection as the source sees them, and Own is the
	// proxy's end as the proxy does. On a Unix socket they are zero.
	Proxy, Server, Own netip.Addr
	// Loopback says that the source listens there.
	Loopback bool
}

// Remote reports whether the proxy reaches the source over a network.
func (a Access) Remote() bool { return a.Proxy.IsValid() && !a.Proxy.IsLoopback() }

const (
	factsSQL = `SELECT pg_catalog.json_build_object(
	'Readable', pg_catalog.has_function_privilege('pg_catalog.pg_hba_file_rules()', 'EXECUTE'),
	'Proxy', pg_catalog.host(pg_catalog.inet_client_addr()), 'Server', pg_catalog.host(pg_catalog.inet_server_addr()),
	'Listen', pg_catalog.current_setting('listen_addresses'), 'Version', pg_catalog.current_setting('server_version_num')::pg_catalog.int4)`
	rulesSQL = `SELECT coalesce(pg_catalog.json_agg(r), '[]') FROM pg_catalog.pg_hba_file_rules() r`
	// pg_has_role would make a superuser a member of every role, which pg_hba.conf does not.
	rolesSQL = `WITH RECURSIVE held(id) AS (
	SELECT oid FROM pg_catalog.pg_roles WHERE rolname OPERATOR(pg_catalog.=) $1
	UNION SELECT roleid FROM pg_catalog.pg_auth_members JOIN held ON member OPERATOR(pg_catalog.=) id)
SELECT coalesce(pg_catalog.json_agg(pg_catalog.pg_get_userbyid(id)), '[]') FROM held`
)

// queryJSON runs a query that gives one JSON value. Its parameters are names.
func queryJSON[T any](ctx context.Context, w *Watcher, sql string, names ...[]byte) (value T, err error) {
	result := w.conn.ExecParams(ctx, sql, names, slices.Repeat([]uint32{pgtype.NameOID}, len(names)), nil, nil).Read()
	if result.Err != nil {
		return value, result.Err
	}
	err = json.Unmarshal(result.Rows[0][0], &value)
	return value, err
}

func (w *Watcher) readAccess(ctx context.Context) error {
	facts, err := queryJSON[struct {
		Readable      bool
		Proxy, Server netip.Addr
		Listen        string
		Version       int
	}](ctx, w, factsSQL)
	if err != nil {
		return err
	}
	access := Access{Known: true, Readable: facts.Readable, Proxy: facts.Proxy.Unmap(), Server: facts.Server.Unmap(), Own: AddressOf(w.conn.Conn().LocalAddr())}
	for name := range strings.SplitSeq(facts.Listen, ",") {
		access.Loopback = access.Loopback || slices.Contains([]string{"*", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, strings.TrimSpace(name))
	}
	if facts.Readable {
		rows, err := queryJSON[[]hba.Row](ctx, w, rulesSQL)
		if err != nil && !refusesOnlyUs(err) {
			return err
		}
		if err == nil {
			access.Rules, err = hba.FromRows(rows, facts.Version)
		}
		if w.report(err); err != nil {
			access.Rules = w.state.Rules // PostgreSQL too keeps its rules when their file has an error.
		}
	}
	w.state.Access = access
	return nil
}

// report logs the first failure in a row.
func (w *Watcher) report(err error) {
	if err != nil && !w.failing {
		w.logger.Error("cannot read the source's access rules; the last good ones stay in force", "error", err)
	}
	w.failing = err != nil
}

// Roles returns the roles that a user is a member of, itself included.
func (w *Watcher) Roles(ctx context.Context, user string) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	if w.conn == nil || w.conn.IsClosed() {
		if err := w.refresh(ctx); err != nil {
			return nil, errors.Join(errors.New("cannot look up a user's roles"), err)
		}
	}
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	return queryJSON[[]string](ctx, w, rolesSQL, []byte(user))
}

// AddressOf is zero for a Unix socket.
func AddressOf(end net.Addr) netip.Addr {
	if tcp, ok := end.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	return netip.Addr{}
}
