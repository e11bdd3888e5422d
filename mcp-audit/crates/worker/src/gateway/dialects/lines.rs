//! SMTP, FTP, POP3 and IMAP: a command on a line, and an answer from a table.

use super::dialect::{Dialect, Then, line};

pub(super) struct Service {
    pub greeting: &'static str,
    /// Whether a command follows a tag, which replaces `{}` in its answer.
    is_tagged: bool,
    /// The start of a command, and its answer. Each tab waits for one more line from the client.
    answers: &'static [(&'static str, &'static str)],
    otherwise: &'static str,
}

pub(super) static SMTP: Service = Service {
    greeting: "220 mail ESMTP",
    is_tagged: false,
    answers: &[
        ("EHLO", "250-mail\r\n250-STARTTLS\r\n250 AUTH PLAIN LOGIN"),
        ("STARTTLS", "220 Ready"),
        ("AUTH LOGIN ", "334 UGFzc3dvcmQ6\t235 Accepted"),
        ("AUTH LOGIN", "334 VXNlcm5hbWU6\t334 UGFzc3dvcmQ6\t235 Accepted"),
        ("AUTH PLAIN ", "235 Accepted"),
        ("AUTH PLAIN", "334 \t235 Accepted"),
        ("AUTH", "235 Accepted"),
        ("DATA", "354 Go ahead\t250 Queued"),
        ("QUIT", "221 Bye"),
    ],
    otherwise: "250 OK",
};

pub(super) static FTP: Service = Service {
    greeting: "220 Ready",
    is_tagged: false,
    answers: &[
        ("AUTH TLS", "234 Ready"),
        ("USER", "331 Password required"),
        ("PASS", "230 Logged in"),
        ("PWD", "257 \"/\""),
        ("CWD", "250 OK"),
        // The data connection goes to this host too, and is recorded like any other.
        ("EPSV", "229 Entering Extended Passive Mode (|||2020|)"),
        ("PASV", "227 Entering Passive Mode (0,0,0,0,7,228)"),
        ("STOR", "150 OK\r\n226 Done"),
        ("LIST", "550 Not found"),
        ("NLST", "550 Not found"),
        ("MLSD", "550 Not found"),
        ("RETR", "550 Not found"),
        ("SIZE", "550 Not found"),
        ("QUIT", "221 Bye"),
    ],
    otherwise: "200 OK",
};

pub(super) static POP3: Service = Service {
    greeting: "+OK Ready",
    is_tagged: false,
    answers: &[
        ("CAPA", "+OK\r\nUSER\r\nSTLS\r\n."),
        ("STAT", "+OK 0 0"),
        ("LIST", "+OK\r\n."),
        ("UIDL", "+OK\r\n."),
        ("RETR", "-ERR No such message"),
    ],
    otherwise: "+OK",
};

pub(super) static IMAP: Service = Service {
    greeting: "* OK Ready",
    is_tagged: true,
    answers: &[
        ("CAPABILITY", "* CAPABILITY IMAP4rev1 STARTTLS\r\n{} OK Done"),
        ("LIST", "* LIST () \"/\" \"INBOX\"\r\n{} OK Done"),
        ("SELECT", "* 0 EXISTS\r\n{} OK [READ-WRITE] Done"),
        ("EXAMINE", "* 0 EXISTS\r\n{} OK [READ-ONLY] Done"),
        ("SEARCH", "* SEARCH\r\n{} OK Done"),
        ("UID SEARCH", "* SEARCH\r\n{} OK Done"),
        ("LOGOUT", "* BYE\r\n{} OK Done"),
    ],
    otherwise: "{} OK Done",
};

const STARTS_TLS: [&str; 3] = ["STARTTLS", "STLS", "AUTH TLS"];
const ENDS: [&str; 2] = ["QUIT", "LOGOUT"];

pub(super) struct Lines {
    service: &'static Service,
    /// The answers to the lines that the last command announced.
    promised: Option<&'static str>,
    /// Whether those lines are a mail, which ends with a dot.
    is_in_mail: bool,
}

impl Lines {
    pub(super) fn new(service: &'static Service) -> Self {
        Self { service, promised: None, is_in_mail: false }
    }

    fn say(&mut self, answers: &'static str, tag: &str, output: &mut Vec<u8>) {
        let (answer, later) =
            answers.split_once('\t').map_or((answers, None), |(now, later)| (now, Some(later)));
        self.promised = later;
        output.extend(answer.replace("{}", tag).bytes().chain(*b"\r\n"));
    }
}

impl Dialect for Lines {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)> {
        let (line, length) = line(input)?;
        if let Some(promised) = self.promised {
            self.is_in_mail &= line != b".";
            if !self.is_in_mail {
                self.say(promised, "", output);
            }
            return Some((length, Then::Listen));
        }
        let line = String::from_utf8_lossy(line);
        let (tag, command) = line.split_once(' ').filter(|_| self.service.is_tagged).unwrap_or(("*", &line));
        let command = command.to_ascii_uppercase();
        let known = self.service.answers.iter().find(|(start, _)| command.starts_with(start));
        self.say(known.map_or(self.service.otherwise, |(_, answers)| answers), tag, output);
        self.is_in_mail = command == "DATA";
        let then = match command.as_str() {
            command if STARTS_TLS.contains(&command) => Then::StartTls,
            command if ENDS.contains(&command) => Then::HangUp,
            _ => Then::Listen,
        };
        Some((length, then))
    }
}
