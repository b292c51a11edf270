package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// IssueClient signs a client certificate with this CA. A validity of zero means as long as the CA.
func (ca Pair) IssueClient(user, group string, validity time.Duration) (Pair, error) {
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, validity)
}

// IssueServer signs a certificate for a server at this address, valid as long as the CA.
func (ca Pair) IssueServer(name string, address netip.Addr) (Pair, error) {
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{address.AsSlice()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, 0)
}

func (ca Pair) issue(template *x509.Certificate, validity time.Duration) (Pair, error) {
	signer, err := tls.X509KeyPair(ca.Public, ca.Private)
	if err != nil {
		return Pair{}, err
	}
	key, err := newKey("ECDSA-P256")
	if err != nil {
		return Pair{}, err
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.NotBefore, template.NotAfter = time.Now().Add(-backdating), signer.Leaf.NotAfter
	if validity != 0 {
		template.NotAfter = time.Now().Add(validity)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	private, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Public: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Private: private}, err
}

// IssueOperator signs the certificate that one run uses. It is never written anywhere.
func (ca Pair) IssueOperator() (Pair, error) {
	return ca.IssueClient("slipway", "system:masters", 24*time.Hour)
}
