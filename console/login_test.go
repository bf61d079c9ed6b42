package console

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const token = "0123456789ABCDEFGHIJKLMNOP"

func get(handler http.Handler, method, host, path, password string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://"+host+path, nil), httptest.NewRecorder()
	request.SetBasicAuth("dba", password)
	handler.ServeHTTP(response, request)
	return response
}

func TestAccess(t *testing.T) {
	cfg := configOf(&fixedCopy{})
	usual, down := Handler(cfg), Handler(configOf(&fixedCopy{err: errors.New("gone")}))
	cfg.Password = "right"
	locked := Handler(cfg)
	cfg.Password, cfg.Token = "", ""
	unset := Handler(cfg)
	for _, c := range []struct {
		handler                      http.Handler
		method, host, path, password string
		want                         int
	}{
		{usual, "GET", "localhost:8432", "/", "", 401}, {usual, "GET", "localhost", "/?token=", "", 401}, {unset, "GET", "localhost", "/?token=", "", 401},
		{usual, "GET", "localhost", "/?token=" + token[1:], "", 401}, {usual, "GET", "localhost", "/assets/%2e%2e/pages/frame.html", "", 404},
		{usual, "GET", "localhost", "/?token=" + token, "", 200}, {usual, "GET", "localhost", "/", token, 200},
		{usual, "GET", "[::1]:8432", "/metrics", "", 200}, {usual, "GET", "127.0.0.1.example", "/metrics", "", 401},
		{usual, "POST", "localhost", "/", token, 405},
		{locked, "GET", "localhost", "/", "wrong", 401}, {locked, "GET", "localhost", "/metrics", "", 401},
		{locked, "GET", "localhost", "/?token=" + token, token, 401},
		{locked, "GET", "proxy.example", "/", "right", 200}, {locked, "GET", "proxy.example", "/readyz", "", 200},
		{locked, "GET", "localhost", "/readyz/accelerator", "", 200},
		{down, "GET", "localhost", "/healthz", "", 200}, {down, "GET", "localhost", "/readyz", "", 503},
		{down, "GET", "localhost", "/readyz/accelerator", "", 503},
	} {
		require.Equal(t, c.want, get(c.handler, c.method, c.host, c.path, c.password).Code, "%s %s%s", c.method, c.host, c.path)
	}
	_, err := Listen(":0", "")
	require.ErrorContains(t, err, "needs a login")
}

func TestABrowserIsLeftWithAnAddressToShare(t *testing.T) {
	handler := Handler(configOf(&fixedCopy{}))
	request, response := httptest.NewRequest(http.MethodGet, "/?range=7d&token="+token, nil), httptest.NewRecorder()
	request.Header.Set("Accept", "text/html")
	handler.ServeHTTP(response, request)
	require.Equal(t, "./?range=7d", response.Header().Get("Location"))
	cookie := response.Result().Cookies()[0]
	require.True(t, cookie.HttpOnly)

	request, response = httptest.NewRequest(http.MethodGet, "/?range=7d", nil), httptest.NewRecorder()
	request.AddCookie(cookie)
	handler.ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code)
	require.NotContains(t, response.Body.String(), token)
}

func TestTokenLastsAndIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "console.token")
	first, err := Token(path)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode())
	second, err := Token(path)
	require.NoError(t, err)
	require.Equal(t, first, second)

	require.NoError(t, os.WriteFile(path, []byte("short\r\n"), 0o600))
	third, err := Token(path)
	require.ErrorContains(t, err, "fewer than")
	require.GreaterOrEqual(t, len(third), leastToken)
}
