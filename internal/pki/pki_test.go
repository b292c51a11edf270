package pki

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"path"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
)

const year = 365 * 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func leaf(t *testing.T, pair Pair) *x509.Certificate {
	t.Helper()
	parsed, err := tls.X509KeyPair(pair.Public, pair.Private)
	must(t, err)
	return parsed.Leaf
}

func TestAClientIsTrustedOnlyByTheCAThatSignedIt(t *testing.T) {
	for algorithm, want := range map[string]x509.PublicKeyAlgorithm{"": x509.RSA, "ECDSA-P256": x509.ECDSA} {
		authority, err := Generate(algorithm, year)
		must(t, err)
		operator, err := authority.Kubernetes.IssueOperator()
		must(t, err)
		client := leaf(t, operator)
		if client.Subject.String() != "CN=slipway,O=system:masters" || time.Until(client.NotAfter) > 24*time.Hour {
			t.Errorf("the operator is %s until %s", client.Subject, client.NotAfter)
		}
		for i, pair := range []Pair{authority.Kubernetes, authority.Etcd, authority.FrontProxy} {
			ca, roots := leaf(t, pair), x509.NewCertPool()
			roots.AddCert(ca)
			slowClock := time.Now().Add(-30 * time.Minute)
			_, err := client.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: slowClock, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			if (err == nil) != (i == 0) || ca.PublicKeyAlgorithm != want {
				t.Errorf("%s (%s): %v", ca.Subject, ca.PublicKeyAlgorithm, err)
			}
		}

		agent, err := authority.Kubernetes.IssueClient("agent", "agents", 0)
		must(t, err)
		if end := leaf(t, agent).NotAfter; !end.Equal(leaf(t, authority.Kubernetes).NotAfter) || time.Until(end).Round(time.Hour) != year {
			t.Errorf("a certificate with no validity of its own ends %s", end)
		}

		private, err := keyutil.ParsePrivateKeyPEM(authority.ServiceAccount.Private)
		must(t, err)
		public, err := keyutil.ParsePublicKeysPEM(authority.ServiceAccount.Public)
		must(t, err)
		if !private.(crypto.Signer).Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(public[0]) {
			t.Error("sa.pub is not the public half of sa.key")
		}
	}
}

func TestAnUnknownAlgorithmIsNamed(t *testing.T) {
	if _, err := Generate("DSA", year); err == nil || !strings.Contains(err.Error(), `"DSA"`) {
		t.Errorf("got %v", err)
	}
}

func TestAMasterGivesBackTheAuthorityOnlyWhole(t *testing.T) {
	const ip = "10.77.0.11"
	lab := sshtest.Start(t, "test-pki", ip)
	master := sshtest.Connect(t, lab, ip)
	authority, err := Generate("ECDSA-P256", year)
	must(t, err)
	for _, file := range authority.Files() {
		if private := bytes.Contains(file.Content, []byte("PRIVATE KEY")); private != (path.Ext(file.Path) == ".key") || private != (file.Mode == 0o600) {
			t.Errorf("%s has mode %v; private: %t", file.Path, file.Mode, private)
		}
		must(t, master.Upload(t.Context(), file.Path, file.Mode, bytes.NewReader(file.Content)))
	}
	read, err := Read(t.Context(), master)
	must(t, err)
	if !reflect.DeepEqual(read, authority) {
		t.Error("the authority changed on the way")
	}

	lab.Sh(ip, "rm "+Dir+"/sa.key")
	if _, err = Read(t.Context(), master); err == nil || !strings.Contains(err.Error(), "sa.key: No such file") || strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("got %v", err)
	}
}
