package redact

import "testing"

func TestSecretsAreHiddenAndOtherTextIsNot(t *testing.T) {
	const begin, body, end = "-----BEGIN RSA PRIVATE KEY-----\n", "MIIEow+/\nIBAAKC==\n", "-----END RSA PRIVATE KEY-----"
	const certificate = "-----BEGIN CERTIFICATE-----\nMIIC\n-----END CERTIFICATE-----"
	const ordinary = "apiserver.cluster.local:6443 sha256:0123456789abcdef0123456789abcdef bootstrap-token-abcdef"
	for text, want := range map[string]string{
		"join --token=abcdef.0123456789abcdef --v=2":          "join --token=[secret] --v=2",
		begin + body + end + " between " + begin + body + end: "[secret] between [secret]",
		"cut off: " + begin + body:                            "cut off: [secret]",
		body + end + " only the end was kept":                 "[secret] only the end was kept",
		"    client-key-data: LS0tLS1CRUdJ+/==\nkind: Config": "    client-key-data: [secret]\nkind: Config",
		certificate: certificate,
		ordinary:    ordinary,
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
