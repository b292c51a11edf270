package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"

	"k8s.io/client-go/util/cert"
)

// Pool trusts this CA alone.
func (ca Pair) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(ca.Public)
	return pool
}

// Lacking returns the host names and addresses that a certificate does not list.
func Lacking(certificate *x509.Certificate, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains(certificate.DNSNames, name) || slices.ContainsFunc(certificate.IPAddresses, net.ParseIP(name).Equal)
	})
}

// WithNames signs a certificate again, for the same key and period, with more host names and addresses.
func (ca Pair) WithNames(old []byte, names []string) ([]byte, error) {
	signer, err := tls.X509KeyPair(ca.Public, ca.Private)
	if err != nil {
		return nil, err
	}
	certificates, err := cert.ParseCertsPEM(old)
	if err != nil {
		return nil, err
	}
	template := certificates[0]
	for _, name := range Lacking(template, names) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	template.SerialNumber = nil // a new one is drawn
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, template.PublicKey, signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: der})
}
