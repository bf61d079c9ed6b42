package source

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// hosts groups a URL's ways to connect by server: sslmode=prefer gives two for each.
func hosts(config *pgconn.Config) (servers [][]*pgconn.FallbackConfig) {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	for _, way := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
		at := slices.IndexFunc(servers, func(ways []*pgconn.FallbackConfig) bool { return ways[0].Host == way.Host && ways[0].Port == way.Port })
		if at < 0 {
			at, servers = len(servers), append(servers, nil)
		}
		servers[at] = append(servers[at], way)
	}
	return servers
}

// followPrimary has each connection go to the primary, where the URL names several hosts.
func followPrimary(config *pgconn.Config) {
	if len(hosts(config)) > 1 {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
}

// Host is a connection to one of several hosts, whichever its role.
type Host struct {
	name string
	*pgxpool.Pool
}

// Hosts is empty unless the URL names several. It does not connect.
func (s *Server) Hosts() (all []Host, err error) {
	servers := hosts(&s.config.ConnConfig.Config)
	if len(servers) == 1 {
		return nil, nil
	}
	for _, ways := range servers {
		config := s.config.Copy()
		conn := config.ConnConfig
		conn.Host, conn.Port, conn.TLSConfig, conn.Fallbacks, conn.ValidateConnect = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:], nil
		config.MinConns, config.MaxConns = 0, 1
		pool, failure := pgxpool.NewWithConfig(context.Background(), config)
		if err = errors.Join(err, failure); failure == nil {
			all = append(all, Host{s.Name, pool})
		}
	}
	return all, err
}

// DropAbandonedSlot drops the slot that a demoted primary still has, which nobody would ever advance. A copy that
// follows the primary's stays.
func (h Host) DropAbandonedSlot(ctx context.Context) (dropped bool, err error) {
	tag, err := h.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots s
		WHERE pg_is_in_recovery() AND slot_name = `+slotSQL+` AND NOT active AND to_jsonb(s) ->> 'synced' IS DISTINCT FROM 'true'`, h.name)
	return tag.RowsAffected() > 0, err
}
