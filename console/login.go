package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	tokenParameter = "token"
	leastToken     = 16
	cookieLife     = 30 * 24 * time.Hour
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

// Token reads the login token from a file, or makes one there. It always returns one that can be used: the error says
// why that will not outlast the process.
func Token(path string) (string, error) {
	stored, err := os.ReadFile(path)
	token := strings.TrimSpace(string(stored))
	switch {
	case err == nil && len(token) >= leastToken:
		return token, nil
	case err == nil && token != "":
		return rand.Text(), fmt.Errorf("%s holds fewer than %d characters; remove it", path, leastToken)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return rand.Text(), err
	}
	token = rand.Text()
	return token, renameio.WriteFile(path, []byte(token+"\n"), 0o600, renameio.IgnoreUmask())
}

// Link is the address that logs a browser in. With a password, which makes the token void, it is the plain one.
func (cfg Config) Link(base string) string {
	if cfg.Password != "" {
		return base
	}
	return base + "/?" + url.Values{tokenParameter: {cfg.Token}}.Encode()
}

// private lets through those who know the password or, if there is none, the token.
func (cfg Config) private(next http.Handler) http.Handler {
	// Browsers send a host's cookies to all its ports, so each proxy needs a name of its own.
	digest := sha256.Sum256([]byte(cfg.Token))
	name := fmt.Sprintf("accelproxy-%x", digest[:4])
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		query := r.URL.Query()
		cookie, noCookie := r.Cookie(name)
		switch {
		case cfg.Password != "" && !same(password, cfg.Password):
			w.Header().Set("WWW-Authenticate", `Basic realm="accelproxy", charset="UTF-8"`)
			http.Error(w, "log in with any user name and the console's password", http.StatusUnauthorized)
		case cfg.Password != "":
			next.ServeHTTP(w, r)
		case same(strings.TrimSpace(query.Get(tokenParameter)), cfg.Token):
			http.SetCookie(w, &http.Cookie{Name: name, Value: url.QueryEscape(cfg.Token), Path: "/", MaxAge: int(cookieLife.Seconds()),
				HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode})
			query.Del(tokenParameter)
			if r.URL.RawQuery = query.Encode(); !strings.Contains(r.Header.Get("Accept"), "text/html") {
				next.ServeHTTP(w, r) // A script may keep no cookie.
				return
			}
			// The address that is left in the browser can be shared. It is relative, for a reverse proxy's sake.
			page := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
			w.Header().Set("Location", (&url.URL{Path: "./" + page, RawQuery: r.URL.RawQuery}).String())
			w.WriteHeader(http.StatusSeeOther)
		case noCookie == nil && same(cookie.Value, url.QueryEscape(cfg.Token)), same(password, cfg.Token):
			query.Del(tokenParameter)
			r.URL.RawQuery = query.Encode()
			next.ServeHTTP(w, r)
		default:
			wrong := query.Has(tokenParameter)
			query.Del(tokenParameter)
			render(w, http.StatusUnauthorized, "login", loginPage{query, wrong})
		}
	})
}

type loginPage struct {
	// Kept are the parameters of the page that was asked for.
	Kept  url.Values
	Wrong bool
}

// openOnLoopback is for what names no table, role or query. Without a password, Listen allows only loopback.
func (cfg Config) openOnLoopback(next http.Handler) http.Handler {
	private := cfg.private(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cfg.Password == "" && localName(r.Host) {
			next.ServeHTTP(w, r)
		} else {
			private.ServeHTTP(w, r)
		}
	})
}

// same compares in constant time. No text is the same as an empty secret.
func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}

// localName stops DNS rebinding: a page that points its own name at loopback still sends that name.
func localName(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
