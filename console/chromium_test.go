package console

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type object = map[string]any

// browser drives one tab of Chromium by the DevTools protocol, over a pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	calls   int
	session string
}

func launch(t *testing.T) *browser {
	commands, in, err := os.Pipe()
	require.NoError(t, err)
	out, replies, err := os.Pipe()
	require.NoError(t, err)
	profile, err := os.MkdirTemp("", "accelproxy-chromium-")
	require.NoError(t, err)
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-quic", "--hide-scrollbars", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.ExtraFiles = []*os.File{commands, replies}
	require.NoError(t, cmd.Start())
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		in.Close() // It ends with its pipe.
		_ = cmd.Wait()
		out.Close()
		_ = os.RemoveAll(profile)
	})
	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.call("Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}})
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	b.resize(1360)
	return b
}

func (b *browser) try(method string, params object) (result, failure object) {
	b.calls++
	command := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.in.Write(append(text, 0))
	for require.NoError(b.t, err); ; {
		text, err := b.out.ReadBytes(0)
		require.NoError(b.t, err)
		var reply struct {
			ID            int
			Result, Error object
		}
		if require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply)); reply.ID == b.calls {
			return reply.Result, reply.Error
		}
	}
}

func (b *browser) call(method string, params object) object {
	b.t.Helper()
	result, failure := b.try(method, params)
	require.Nil(b.t, failure, method)
	return result
}

// value evaluates JavaScript, and gives nil for what fails, as during a navigation.
func (b *browser) value(script string) any {
	result, _ := b.try("Runtime.evaluate", object{"expression": script, "returnByValue": true, "awaitPromise": true})
	found, _ := result["result"].(object)
	return found["value"]
}

func (b *browser) await(condition string) {
	b.t.Helper()
	for began := time.Now(); b.value("!!("+condition+")") != true; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			b.t.Fatalf("%s never held, in:\n%.3000s", condition, b.value("location + '\\n' + document.body.innerText"))
		}
	}
}

func (b *browser) shows(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.value("window.left = true")
	b.call("Page.navigate", object{"url": url})
	b.await("!window.left && document.readyState == 'complete'")
}

// press types one character, or Tab or Enter.
func (b *browser) press(key string) {
	event := object{"type": "keyDown", "key": key, "text": key}
	switch key {
	case "Tab":
		event["text"], event["windowsVirtualKeyCode"] = "", 9
	case "Enter":
		event["text"], event["windowsVirtualKeyCode"] = "\r", 13
	}
	b.call("Input.dispatchKeyEvent", event)
	b.try("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key})
}

func (b *browser) write(text string) { b.call("Input.insertText", object{"text": text}) }

// choose reaches a control by the Tab key, and presses Enter.
func (b *browser) choose(label string) {
	b.t.Helper()
	for range 120 {
		if b.press("Tab"); b.value(fmt.Sprintf("document.activeElement.matches('a, button, summary') && document.activeElement.innerText.includes(%q)", label)) == true {
			b.press("Enter")
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %q", label)
}

func (b *browser) resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500})
}

func (b *browser) screenshot(dir, name string) {
	clip := object{"x": 0, "y": 0, "scale": 1, "width": b.value("innerWidth"), "height": b.value("Math.min(document.documentElement.scrollHeight, 2200)")}
	encoded, err := json.Marshal(b.call("Page.captureScreenshot", object{"captureBeyondViewport": true, "clip": clip})["data"])
	require.NoError(b.t, err)
	var png []byte
	require.NoError(b.t, json.Unmarshal(encoded, &png))
	require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
}
