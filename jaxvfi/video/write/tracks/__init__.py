"""What a video carries beside its pictures: sound, subtitles, tags and timecodes."""
