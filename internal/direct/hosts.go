package direct

import "github.com/jackc/pgx/v5/pgconn"

// Hosts gives each host of a URL a configuration of its own, which keeps its ways with and without TLS in libpq's order.
func Hosts(source *pgconn.Config) (all []*pgconn.Config) {
	for _, way := range Ways(source) {
		if last := len(all) - 1; last >= 0 && all[last].Host == way.Host && all[last].Port == way.Port {
			all[last].Fallbacks = append(all[last].Fallbacks, way)
			continue
		}
		host := source.Copy()
		host.Host, host.Port, host.TLSConfig, host.Fallbacks = way.Host, way.Port, way.TLSConfig, nil
		all = append(all, host)
	}
	return all
}

// Ways lists every attempt that a connection would make.
func Ways(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}
