package control

import (
	"accelproxy/internal/wire"
)

// Authorize refuses something to a client that may not call the procedures.
func (r *Router) Authorize(backend wire.Backend, what string) (*Viewer, error) {
	viewer, err := r.viewer(backend)
	if err == nil && !viewer.Admin {
		denied := wire.Errorf(notPermitted, "permission denied for %s", what)
		denied.Hint = "It needs a superuser, or a member of the role that serve's --admin-role names."
		return nil, denied
	}
	if err == nil && r.Closed != nil {
		err = r.Closed()
	}
	return viewer, err
}
