// Package pki holds the keys that all of a cluster's masters share, and issues certificates from them.
package pki

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

// Dir is where kubeadm looks for the keys.
const Dir = "/etc/kubernetes/pki"

// backdating makes a new certificate valid on hosts whose clocks are behind ours.
const backdating = time.Hour

// Pair is a certificate or public key with its private key, as PEM.
type Pair struct{ Public, Private []byte }

// Authority is a cluster's identity.
type Authority struct{ Kubernetes, Etcd, FrontProxy, ServiceAccount Pair }

type slot struct {
	pair       *Pair
	public     string
	private    string
	commonName string
}

func (a *Authority) slots() []slot {
	return []slot{
		{&a.Kubernetes, "ca.crt", "ca.key", "kubernetes"},
		{&a.Etcd, "etcd/ca.crt", "etcd/ca.key", "etcd-ca"},
		{&a.FrontProxy, "front-proxy-ca.crt", "front-proxy-ca.key", "front-proxy-ca"},
		{&a.ServiceAccount, "sa.pub", "sa.key", ""},
	}
}

// Generate makes new keys. algorithm is one of kubeadm's encryptionAlgorithm values, or empty.
func Generate(algorithm string, validity time.Duration) (*Authority, error) {
	var authority Authority
	var group errgroup.Group
	for _, slot := range authority.slots() {
		group.Go(func() error {
			key, err := newKey(algorithm)
			if err != nil {
				return err
			}
			if slot.pair.Private, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
				return err
			}
			slot.pair.Public, err = publicHalf(key, slot.commonName, validity)
			return err
		})
	}
	return &authority, group.Wait()
}

func newKey(algorithm string) (crypto.Signer, error) {
	switch algorithm {
	case "", "RSA-2048":
		return rsa.GenerateKey(rand.Reader, 2048)
	case "RSA-3072":
		return rsa.GenerateKey(rand.Reader, 3072)
	case "RSA-4096":
		return rsa.GenerateKey(rand.Reader, 4096)
	case "ECDSA-P256":
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case "ECDSA-P384":
		return ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	default:
		return nil, fmt.Errorf("encryptionAlgorithm %q is none of RSA-2048, RSA-3072, RSA-4096, ECDSA-P256 and ECDSA-P384", algorithm)
	}
}

// publicHalf is a CA certificate, or the bare public key if there is no name.
func publicHalf(key crypto.Signer, commonName string, validity time.Duration) ([]byte, error) {
	if commonName == "" {
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		DNSNames:              []string{commonName},
		NotBefore:             time.Now().Add(-backdating),
		NotAfter:              time.Now().Add(validity),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment | x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// Files is the authority as a master holds it.
func (a *Authority) Files() []protocol.File {
	var files []protocol.File
	for _, slot := range a.slots() {
		files = append(files,
			protocol.File{Path: path.Join(Dir, slot.private), Mode: 0o600, Content: slot.pair.Private},
			protocol.File{Path: path.Join(Dir, slot.public), Mode: 0o644, Content: slot.pair.Public})
	}
	return files
}

// Read fetches the authority from a master.
func Read(ctx context.Context, master *ssh.Client) (*Authority, error) {
	var authority Authority
	var paths []string
	for _, file := range authority.Files() {
		paths = append(paths, file.Path)
	}
	output, err := master.Output(ctx, ssh.Script(`for f; do cat "$f" && printf '\0' || exit; done`, paths...)...)
	if err != nil {
		return nil, err
	}
	contents := bytes.Split(output, []byte{0})
	for i, slot := range authority.slots() {
		*slot.pair = Pair{Private: contents[2*i], Public: contents[2*i+1]}
	}
	return &authority, nil
}
