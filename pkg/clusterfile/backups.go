package clusterfile

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

const backupsField = "spec.longhorn.backups"

var (
	// targetForms has the form of a target for each scheme.
	targetForms = map[string]string{
		"s3":     "s3://bucket@region/path",
		"nfs":    "nfs://server:/path",
		"cifs":   "cifs://server/share",
		"azblob": "azblob://container@core.windows.net/path",
	}
	// passwordInURL also finds one with a slash, which a URL parser takes for the start of the path.
	passwordInURL = regexp.MustCompile(`(?i)://[^/@\[]*:.*@|[?&,=](pass\w*|sig)=`)
)

type backupsSection struct {
	Target              text `yaml:"target"`
	Endpoint            text `yaml:"endpoint,omitempty"`
	scheduleSection     `yaml:",inline"`
	AccessKeyID         text `yaml:"accessKeyID,omitempty"`
	AccessKeyIDFile     text `yaml:"accessKeyIDFile,omitempty"`
	AccessKeyIDEnv      text `yaml:"accessKeyIDEnv,omitempty"`
	SecretAccessKey     text `yaml:"secretAccessKey,omitempty"`
	SecretAccessKeyFile text `yaml:"secretAccessKeyFile,omitempty"`
	SecretAccessKeyEnv  text `yaml:"secretAccessKeyEnv,omitempty"`
	SecretName          text `yaml:"secretName,omitempty"`
}

// readBackups quotes no value but the schedule's, as a key may have been put in any other field.
func (p *parser) readBackups(section backupsSection, fitted *yaml.Node) *Backups {
	line := nearestLine(fitted, "spec", "longhorn", "backups", "target")
	backups := &Backups{
		Schedule:        p.readSchedule(backupsField, section.scheduleSection, defaultBackups, fitted),
		Target:          p.readTarget(section.Target.Trimmed().Value, line),
		Endpoint:        p.readEndpoint(section.Endpoint.Trimmed()),
		AccessKeyID:     p.readSecret("accessKeyID", section.AccessKeyID, section.AccessKeyIDFile, section.AccessKeyIDEnv.Trimmed()),
		SecretAccessKey: p.readSecret("secretAccessKey", section.SecretAccessKey, section.SecretAccessKeyFile, section.SecretAccessKeyEnv.Trimmed()),
		SecretName:      section.SecretName.Trimmed().Value,
	}
	if backups.SecretName != "" && len(validation.IsDNS1123Subdomain(backups.SecretName)) > 0 {
		p.Errorf(section.SecretName.Line, `%s.secretName must be the name of a Secret in longhorn-system: lower-case letters, digits, "-" and "."`, backupsField)
	}
	if backups.Target != "" {
		p.checkCredentials(backups, line)
	}
	return backups
}

// readTarget gives "" for a target that it refuses.
func (p *parser) readTarget(given string, line int) string {
	scheme, rest, _ := strings.Cut(given, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case p.Rejected(backupsField + ".target"):
	case passwordInURL.MatchString(given):
		p.Errorf(line, "%s.target must hold no password; use the key fields or secretName", backupsField)
	case targetForms[scheme] == "":
		p.Errorf(line, "%s.target must be a URL that starts with s3://, nfs://, cifs:// or azblob://", backupsField)
	case !isTarget(given):
		p.Errorf(line, "%s.target must have the form %s", backupsField, targetForms[scheme])
	default:
		return scheme + "://" + rest
	}
	return ""
}

func isTarget(given string) bool {
	target, ok := parseURL(given)
	if !ok || target.Path == "" {
		return false
	}
	switch target.Scheme {
	case "nfs":
		return target.User == nil && strings.HasSuffix(target.Host, ":")
	case "cifs":
		return target.User == nil
	default:
		return (target.User == nil || target.User.Username() != "") && !strings.Contains(target.Host, ":") && target.RawQuery == ""
	}
}

func parseURL(given string) (*url.URL, bool) {
	parsed, err := url.Parse(given)
	if err != nil {
		return nil, false
	}
	_, hasPassword := parsed.User.Password()
	return parsed, parsed.Hostname() != "" && !hasPassword && parsed.Fragment == "" && !strings.ContainsFunc(given, unicode.IsSpace)
}

func (p *parser) readEndpoint(given text) string {
	endpoint, ok := parseURL(given.Value)
	switch {
	case given.Value == "":
	case passwordInURL.MatchString(given.Value):
		p.Errorf(given.Line, "%s.endpoint must hold no password; use the key fields or secretName", backupsField)
	case !ok || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil || endpoint.RawQuery != "":
		p.Errorf(given.Line, "%s.endpoint must have the form https://host:port or http://host:port", backupsField)
	}
	return given.Value
}

// checkCredentials only warns of missing keys, since the masters' record lacks those given inline.
func (p *parser) checkCredentials(backups *Backups, line int) {
	scheme, _, _ := strings.Cut(backups.Target, "://")
	hasID, hasKey := backups.AccessKeyID != Secret{}, backups.SecretAccessKey != Secret{}
	switch {
	case scheme != "s3" && (hasID || hasKey || backups.Endpoint != ""):
		p.Errorf(line, "the keys and endpoint of %s are only for an s3 target; put what %s needs in a Secret and give its secretName", backupsField, scheme)
	case backups.SecretName != "" && (hasID || hasKey):
		p.Errorf(line, "%s takes the keys or secretName, not both", backupsField)
	case backups.SecretName != "" && backups.Endpoint != "":
		p.Errorf(line, "%s.endpoint has no effect with secretName; put it in that Secret as AWS_ENDPOINTS", backupsField)
	case backups.SecretName != "" || scheme == "nfs" || hasID && hasKey:
	case scheme == "s3":
		p.Warnf(line, "an s3 target needs both accessKeyID and secretAccessKey, or secretName")
	default:
		p.Warnf(line, "this %s target needs credentials; put them in a Secret and give its secretName", scheme)
	}
}

func (b Backups) section() backupsSection {
	return backupsSection{
		Target:              text{Value: b.Target},
		Endpoint:            text{Value: b.Endpoint},
		scheduleSection:     b.Schedule.section(),
		AccessKeyID:         text{Value: b.AccessKeyID.Inline},
		AccessKeyIDFile:     text{Value: b.AccessKeyID.File},
		AccessKeyIDEnv:      text{Value: b.AccessKeyID.Variable},
		SecretAccessKey:     text{Value: b.SecretAccessKey.Inline},
		SecretAccessKeyFile: text{Value: b.SecretAccessKey.File},
		SecretAccessKeyEnv:  text{Value: b.SecretAccessKey.Variable},
		SecretName:          text{Value: b.SecretName},
	}
}
