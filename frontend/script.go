package frontend

func several(sql []byte) bool { return false }

func (c *conn) script(message, sql []byte) {}

func (c *conn) inspect(sql []byte) Statement { return c.session.Inspect(sql) }
