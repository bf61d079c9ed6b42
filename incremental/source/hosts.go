package source

import (
	"context"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"accelproxy/internal/direct"
)

// isName reports a host that may stand for several servers.
func isName(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "tcp" && net.ParseIP(host) == nil
}

// followPrimary has each connection pass over the standbys, where a URL may lead to several servers.
func followPrimary(config *pgconn.Config) {
	if len(direct.Hosts(config)) > 1 || isName(config.Host) {
		config.ValidateConnect = direct.RequirePrimary
	}
}

// Host is a connection to one of several servers, whichever its role.
type Host struct {
	Address string
	name    string
	*pgxpool.Pool
}

// Hosts is empty unless the URL leads to several servers. It does not connect.
func (s *Server) Hosts(ctx context.Context) (all []Host) {
	for _, host := range direct.Hosts(&s.config.ConnConfig.Config) {
		addresses := []string{host.Host}
		if isName(host.Host) {
			if found, _ := s.config.ConnConfig.LookupFunc(ctx, host.Host); len(found) > 1 {
				addresses = found
			}
		}
		for _, address := range addresses {
			config := s.config.Copy()
			conn := config.ConnConfig
			// The certificate is still checked against the name.
			conn.Host, conn.Port, conn.TLSConfig, conn.Fallbacks, conn.ValidateConnect = address, host.Port, host.TLSConfig, nil, nil
			for _, way := range host.Fallbacks {
				conn.Fallbacks = append(conn.Fallbacks, &pgconn.FallbackConfig{Host: address, Port: way.Port, TLSConfig: way.TLSConfig})
			}
			config.MinConns, config.MaxConns = 0, 1
			pool, _ := pgxpool.NewWithConfig(context.Background(), config) // Only a size under 1 fails.
			_, shown := pgconn.NetworkAddress(address, conn.Port)
			all = append(all, Host{shown, s.Name, pool})
		}
	}
	if len(all) == 1 {
		all[0].Close()
		return nil
	}
	return all
}

// DropAbandonedSlot drops the slot that a demoted primary still has, which nobody would ever advance. A copy that
// follows the primary's stays.
func (h Host) DropAbandonedSlot(ctx context.Context) (dropped bool, err error) {
	tag, err := h.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots s
		WHERE pg_is_in_recovery() AND slot_name = `+slotSQL+` AND NOT active AND to_jsonb(s) ->> 'synced' IS DISTINCT FROM 'true'`, h.name)
	return tag.RowsAffected() > 0, err
}
