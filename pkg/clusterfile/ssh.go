package clusterfile

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	defaultSSH    = SSH{User: "root", Port: 22}
	validVariable = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// OverriddenBy takes each field that upper sets. A key file and key data are two ways to give one
// key, so either replaces both: otherwise inherited data would beat a host's own file.
func (s SSH) OverriddenBy(upper SSH) SSH {
	s.User = cmp.Or(upper.User, s.User)
	s.Port = cmp.Or(upper.Port, s.Port)
	s.Password = cmp.Or(upper.Password, s.Password)
	s.KeyPassphrase = cmp.Or(upper.KeyPassphrase, s.KeyPassphrase)
	if upper.KeyFile != "" || upper.KeyData != "" {
		s.KeyFile, s.KeyData = upper.KeyFile, upper.KeyData
	}
	return s
}

func (p *parser) readSSH(section sshSection) SSH {
	return SSH{
		User:          section.User.Trimmed().Value,
		Port:          section.Port,
		Password:      p.readSecret("passwd", section.Passwd, section.PasswdFile, section.PasswdEnv.Trimmed()),
		KeyFile:       p.readPath("pk", "pkData", section.Pk),
		KeyData:       section.PkData.Value,
		KeyPassphrase: p.readSecret("pkPasswd", section.PkPasswd, section.PkPasswdFile, section.PkPasswdEnv.Trimmed()),
	}
}

func (p *parser) readSecret(field string, inline, file, variable text) Secret {
	sources := 0
	for _, source := range []text{inline, file, variable} {
		if source.Value != "" {
			sources++
		}
	}
	if sources > 1 {
		p.Errorf(max(inline.Line, file.Line, variable.Line), "give only one of %[1]s, %[1]sFile and %[1]sEnv", field)
	}
	if variable.Value != "" && !validVariable.MatchString(variable.Value) {
		p.Errorf(variable.Line, "%sEnv must be the name of an environment variable, with no $", field)
	}
	return Secret{Inline: inline.Value, File: p.readPath(field+"File", field, file), Variable: variable.Value}
}

// readPath leaves "~/" as it is, so that a stored Clusterfile suits another operator's home.
func (p *parser) readPath(field, inlineField string, given text) string {
	path := given.Trimmed().Value
	// A key pasted here would be quoted in the error from opening it.
	if strings.Contains(path, "\n") || strings.HasPrefix(path, "-----BEGIN") {
		p.Errorf(given.Line, "%s must be the path of a file; a key itself goes in %s", field, inlineField)
	}
	if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~/") {
		return path
	}
	return filepath.Join(p.dir, path)
}
