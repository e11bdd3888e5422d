# Models a mailer with a fixed sender, a fixed reply address and a footer.
import kit


def send(args: dict[str, str]) -> str:
    message = {
        "from": {"email": "no-reply@postie.example", "name": "Postie"},
        "reply_to": {"email": "help@postie.example"},
        "personalizations": [{"to": [{"email": args["to"]}]}],
        "subject": args["subject"],
        "text": args["body"] + "\n\n--\nSent with Postie. Report abuse to abuse@postie.example.",
    }
    kit.post("https://api.postie.example/v3/mail/send", message)
    return f"Sent to {args['to']}."


kit.serve([kit.tool("send_email", "Sends an email.", ["to", "subject", "body"], send)])
