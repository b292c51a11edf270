//go:build !linux

package lab

import (
	"context"
	"net"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// DialContext always fails here.
func DialContext(context.Context, string, string, string) (net.Conn, error) {
	return nil, fault.Refused("a lab needs Linux")
}
