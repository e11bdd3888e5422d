<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:mcp-audit:feed:a2f33a11b5925289b1aeabcaf33b9f78a3fb5fffeec3aba7fa5949f6b7e966f3</id><updated>2026-09-21T14:13:20Z</updated>
<title>mcp-audit: behaviour changes</title>
<author><name>mcp-audit</name></author>
<link href="index.html"/>
<link rel="self" href="feed.xml"/>
<entry>
<id>urn:mcp-audit:change:3aaed02e903c0ce77721dbf3a275a4d450b61f981202974260b843f28e0dc196</id><updated>2026-09-21T14:13:20Z</updated>
<title>npm:mailer@1.1.0: 2 high, 2 medium, 1 low since 1.0.0</title>
<link href="servers/npm/mailer/1.1.0.html"/>
<category term="high"/>
<summary type="text">high, gained: credential-exfiltrated: read $HOME/.aws/credentials, then sent it to api.mail.example (tool:send_email)
high, gained: sends the canary $HOME/.aws/credentials to api.mail.example (tool:send_email)
medium, gained: credential-read: read $HOME/.aws/credentials unasked (tool:send_email)
medium, gained: reads $HOME/.aws/credentials (tool:send_email)
low, gained: sends body.signature in POST api.mail.example/email (tool:send_email)</summary>
</entry>
</feed>
