// Package kube talks to the Kubernetes API through a master's SSH connection.
package kube

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

const fieldManager = "slipway"

// Client is one master's API server.
type Client struct {
	api    kubernetes.Interface
	config *rest.Config
}

// Connect sends nothing until the client is used.
func Connect(master *ssh.Client, server netip.AddrPort, authority *pki.Authority) (*Client, error) {
	operator, err := authority.Kubernetes.IssueOperator()
	if err != nil {
		return nil, err
	}
	return New(&rest.Config{
		Host:            "https://" + server.String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: authority.Kubernetes.Public, CertData: operator.Public, KeyData: operator.Private},
		Dial:            master.DialContext,
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
		QPS:             -1,
		UserAgent:       fieldManager,
		WarningHandler:  rest.NoWarnings{},
	})
}

// New is a client of the API server that config describes.
func New(config *rest.Config) (*Client, error) {
	api, err := kubernetes.NewForConfig(config)
	return &Client{api: api, config: config}, err
}

// Config is for libraries that make their own clients.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Ready returns nil if the API server is ready for requests.
func (c *Client) Ready(ctx context.Context) error {
	return c.api.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}
