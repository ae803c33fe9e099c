"""The Inbox: what waits for me?"""
