package nacosserver

import (
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// A documentKey's namespace is "" for the public one. As on Nacos 2, gRPC takes "public" for another.
type documentKey struct{ namespace, group, dataID string }

const codeNoDocument = 300

func checksum(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%x", md5.Sum([]byte(text)))
}

// publish stores a document, or for an empty text deletes it, and tells its listeners.
func (r *registry) publish(key documentKey, text string) { r.publishIf(key, text, "") }

// publishIf refuses if a checksum is given, and the document exists with another.
func (r *registry) publishIf(key documentKey, text, was string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := checksum(r.documents[key]); was != "" && now != "" && now != was {
		return false
	}
	r.documents[key] = text
	for _, c := range r.clients {
		if c.listening[key] {
			c.send(push{constant.CONFIG_CHANGE_NOTIFY_REQUEST_NAME, map[string]any{"tenant": key.namespace, "group": key.group, "dataId": key.dataID}})
		}
	}
	return true
}

func (r *registry) document(key documentKey) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.documents[key]
}

// listen returns those of the documents whose checksums are out of date.
func (r *registry) listen(c *client, on bool, documents []model.ConfigListenContext) (changed []model.ConfigContext) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range documents {
		key := documentKey{d.Tenant, d.Group, d.DataId}
		c.listening[key] = on
		if on && d.Md5 != checksum(r.documents[key]) {
			changed = append(changed, model.ConfigContext{Tenant: d.Tenant, Group: d.Group, DataId: d.DataId})
		}
	}
	return changed
}

func (s rpcService) serveDocuments(c *client, kind string, req request) response {
	key := documentKey{req.Tenant, req.Group, req.DataID}
	switch kind {
	case constant.CONFIG_QUERY_REQUEST_NAME:
		text := s.registry.document(key)
		if text == "" {
			return response{kind: "ConfigQueryResponse", ErrorCode: codeNoDocument, Message: "config data not exist"}
		}
		return response{kind: "ConfigQueryResponse", Content: text, MD5: checksum(text)}
	case constant.CONFIG_BATCH_LISTEN_REQUEST_NAME:
		return response{kind: "ConfigChangeBatchListenResponse", ChangedConfigs: s.registry.listen(c, req.Listen, req.ConfigListenContexts)}
	case constant.CONFIG_PUBLISH_REQUEST_NAME:
		if strings.TrimSpace(req.Content) == "" {
			return refusal(http.StatusBadRequest, "content is blank")
		}
		if !s.registry.publishIf(key, req.Content, req.CasMD5) {
			return refusal(http.StatusInternalServerError, "Cas publish fail, server md5 may have changed.")
		}
		return response{kind: "ConfigPublishResponse"}
	case constant.CONFIG_REMOVE_REQUEST_NAME:
		s.registry.publish(key, "")
		return response{kind: "ConfigRemoveResponse"}
	}
	return refusal(http.StatusNotImplemented, "the embedded Nacos does not serve this "+kind)
}

// serveDocument reads, publishes and deletes over HTTP, as the v1 API does.
func (s *Server) serveDocument(w http.ResponseWriter, r *http.Request) {
	key := documentKey{r.FormValue("tenant"), r.FormValue("group"), r.FormValue("dataId")}
	if key.namespace == constant.DEFAULT_NAMESPACE_ID {
		key.namespace = ""
	}
	switch text := s.registry.document(key); {
	case key.group == "" || key.dataID == "" || r.Method == http.MethodPost && strings.TrimSpace(r.FormValue("content")) == "":
		http.Error(w, "want a dataId, a group and, to publish, a content", http.StatusBadRequest)
	case r.Method == http.MethodGet && text == "":
		http.Error(w, "config data not exist", http.StatusNotFound)
	case r.Method == http.MethodGet:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text) // fails only if the caller has gone
	case r.Method == http.MethodDelete:
		s.registry.publish(key, "")
		writeJSON(w, true)
	default:
		s.registry.publish(key, r.FormValue("content"))
		writeJSON(w, true)
	}
}

// A Document is a text of settings.
type Document struct{ Namespace, Group, DataID, Text string }

// Documents returns those that have been published.
func (s *Server) Documents() (all []Document) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	for key, text := range s.registry.documents {
		all = append(all, Document{key.namespace, key.group, key.dataID, text})
	}
	return all
}
