# A web application on two hosts, behind a balancer, behind an OpenID Connect login.
# Replace the example.com names and both secrets. For cookie_secret: openssl rand -hex 16
apiVersion: v1
kind: Secret
metadata:
  name: portal-login
  namespace: rollcall-pools
stringData:
  oauth2-proxy.cfg: |
    http_address = "0.0.0.0:4180"
    upstreams = ["http://portal-web.rollcall-pools.svc:8080"]

    provider = "oidc"
    oidc_issuer_url = "https://sso.example.com"
    code_challenge_method = "S256"
    client_id = "portal"
    client_secret = "CLIENT_SECRET"
    redirect_url = "https://portal.example.com/oauth2/callback"
    email_domains = ["example.com"]
    skip_provider_button = true
    cookie_secret = "COOKIE_SECRET"
---
apiVersion: rollcall.internal/v1alpha1
kind: HostPool
metadata:
  name: portal
spec:
  roles:
    - name: web
      selector: { matchLabels: { flavor: web } }
      count: { active: 2 }
  services:
    loadBalancer:
      - name: web
        image: docker.io/library/haproxy:lts-alpine
        role: web
        port: 8080
    auth:
      - name: login
        image: quay.io/oauth2-proxy/oauth2-proxy:latest
        command: [oauth2-proxy]
        args: [--config=/run/pool/secret/oauth2-proxy.cfg]
        configSecret: portal-login
        port: 4180
