package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Listen binds an address, which must be loopback unless there is a password.
func Listen(address, password string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && password == "" {
		return nil, errors.New("beyond loopback the console needs a login: set ACCELPROXY_HTTP_PASSWORD")
	}
	return net.ListenTCP("tcp", resolved)
}

func guard(password string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		_, given, _ := r.BasicAuth()
		got := sha256.Sum256([]byte(given))
		switch {
		case password == "" && !localName(r.Host):
			http.Error(w, "without a password the console answers only to localhost and loopback addresses", http.StatusForbidden)
		case password != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="accelproxy", charset="UTF-8"`)
			http.Error(w, "log in with any user name and the console's password", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// localName stops DNS rebinding: a page that points its own name at loopback still sends that name.
func localName(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
