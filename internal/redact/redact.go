// Package redact hides the secrets that programs on a host may print.
// Slipway's own secrets never need it: they travel only on standard input.
package redact

import "regexp"

var secrets = regexp.MustCompile(
	`\b[a-z0-9]{6}\.[a-z0-9]{16}\b` + // a bootstrap token
		`|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))` +
		`|^[A-Za-z0-9+/=\s]*-----END [A-Z ]*PRIVATE KEY-----` + // the end of an output can begin inside a key
		`|(client-key-data: *)[A-Za-z0-9+/=]+`)

// Text replaces bootstrap tokens and private keys.
func Text(text string) string { return secrets.ReplaceAllString(text, "${1}[secret]") }
