package ssh

import (
	"net"
	"time"

	gossh "golang.org/x/crypto/ssh"
)

var (
	keepAliveInterval = 5 * time.Second
	silenceLimit      = 30 * time.Second
)

// watchedConn fails once the host has been silent for too long. Any byte counts as a sign of
// life, because on a slow link the answer to a keep-alive queues behind an upload.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if err != nil {
		c.Close() // a write that is stuck in the socket would hold up the end of the other sessions
	}
	return n, err
}

// keepAlive makes an idle host say something, until the connection ends.
func keepAlive(conn *gossh.Client, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for range ticker.C {
		if _, _, err := conn.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return
		}
	}
}
