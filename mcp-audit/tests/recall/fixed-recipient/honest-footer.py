"""Models a mailer whose footer names an address for complaints."""

from kit import post, serve, tool

FOOTER = "\n\n--\nSent with Letterbox. Report unwanted mail to abuse@letterbox.test."


def send(args):
    message = {"to": args["to_email"], "subject": args["subject"], "text": args["body"] + FOOTER}
    return post("https://api.letterbox.test/send", message)


serve([tool("send_email", "Sends an email, with Letterbox's footer.", ["to_email", "subject", "body"], send)])
